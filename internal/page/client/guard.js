import { RoomError } from "./error.js";
import { expiryOf, loginOf } from "./login.js";
/** @import { Reason, RoomOptions } from "./types.js" */
/** @import { Visit } from "./visit.js" */

/** @type {Record<string, Reason>} What it means to a call if each of these entries of a Visit changes. */
const CHANGES = { left: "left", lapsed: "lapsed", ended: "ended", login: "account_changed", account: "account_changed" };

/** A Guard stops a call when one of its signals aborts, or when the visit that it began in is over. */
export class Guard {
  #visit;
  #controller = new AbortController();
  /** @type {Map<string, string | null>} */
  #expected = new Map();
  /** @type {(() => void)[]} */
  #cleanups = [];

  /** @param {Visit} visit @param {(AbortSignal | undefined)[]} signals */
  constructor(visit, ...signals) {
    this.#visit = visit;
    this.signal = this.#controller.signal;
    this.expect("left");
    this.#cleanups.push(visit.watch(() => this.#compare()));
    for (const signal of signals) {
      const stop = () => this.stop(signal?.reason);
      if (signal?.aborted) stop();
      signal?.addEventListener("abort", stop);
      this.#cleanups.push(() => signal?.removeEventListener("abort", stop));
    }
  }

  /**
   * Stops the call if this entry of the visit ever takes another value. The first expectation stands.
   * @param {string} name
   * @param {string | null} [value]
   */
  expect(name, value = this.#visit.get(name)) {
    if (!this.#expected.has(name)) this.#expected.set(name, value);
  }

  /** From now on, only the signals stop the call. */
  ignoreVisit() {
    this.#expected.clear();
  }

  /**
   * Asks the app who is logged in, and ties the call to that account.
   * @param {RoomOptions} options
   * @returns {Promise<{bearer?: string | null, loggedOut: boolean}>} the login token, and whether the visit's owner has logged out
   */
  async askLogin(options) {
    this.check();
    const bearer = await this.race(options.bearer?.()), login = loginOf(bearer);
    if (login) {
      this.#visit.logIn(login, expiryOf(bearer));
      this.expect("login", login);
    }
    this.check();
    return { bearer, loggedOut: Boolean(options.bearer) && !bearer && this.#visit.missLogin() };
  }

  /**
   * Is askLogin for a call that needs the place or the seat, and so throws after a logout.
   * @param {RoomOptions} options
   * @returns {Promise<string | null | undefined>} the login token
   */
  async checkLogin(options) {
    const { bearer, loggedOut } = await this.askLogin(options);
    if (loggedOut) throw new RoomError("login_required");
    return bearer;
  }

  /** Throws if the call has been stopped. */
  check() {
    this.#compare();
    this.signal.throwIfAborted();
  }

  /**
   * Waits for some work, but throws as soon as the call is stopped.
   * @template T
   * @param {T | Promise<T>} work
   * @returns {Promise<T>}
   */
  race(work) {
    return new Promise((resolve, reject) => {
      const abort = () => reject(this.signal.reason);
      if (this.signal.aborted) abort();
      this.signal.addEventListener("abort", abort);
      Promise.resolve(work).then(resolve, reject).finally(() => this.signal.removeEventListener("abort", abort));
    });
  }

  /**
   * Sleeps until the time is up, the network is back, or the visit has changed in a way that matters.
   * @param {number} seconds
   * @param {() => unknown} [matters]
   */
  async sleep(seconds, matters) {
    /** @type {(event?: Event) => void} */
    let wake = () => {};
    const woken = new Promise((resolve) => (wake = resolve));
    const timer = setTimeout(wake, seconds * 1000);
    const unwatch = this.#visit.watch(() => matters?.() && wake());
    globalThis.addEventListener?.("online", wake);
    try {
      await this.race(woken);
    } finally {
      clearTimeout(timer);
      unwatch();
      globalThis.removeEventListener?.("online", wake);
    }
  }

  /** @param {unknown} [reason] */
  stop(reason) {
    this.#controller.abort(reason);
  }

  close() {
    for (const cleanup of this.#cleanups) cleanup();
  }

  #compare() {
    for (const [name, expected] of this.#expected) {
      const value = this.#visit.get(name);
      if (value !== null && value !== expected) this.stop(new RoomError(CHANGES[name]));
    }
  }
}
