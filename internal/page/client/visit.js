import { RoomError } from "./error.js";
import { Store } from "./store.js";
/** @import { Answer } from "./types.js" */

/** This bounds a request to Seawall itself, and the wait for a lock. */
const TIMEOUT_MS = 20_000;

/**
 * A Visit is what one browser holds of one room. All tabs share it.
 *
 *   state     holds     leads to
 *   outside   nothing   waiting, on the first poll
 *   waiting   a ticket  inside, on admission; outside, on a lapse, leave() or a new account
 *   inside    a token   outside, when the token dies, on leave() or on a new account
 *
 * Its entries are stored under the room's URL:
 *
 *   ticket, token        as Seawall gave them, which is how every release has stored them
 *   login, account       whose they are, by the app's login token and by Seawall's word
 *   expiry               from when a missing login token has merely expired, and is no logout
 *   leaving              the token that leave() has yet to free
 *   left, lapsed, ended  a random mark that changes each time that happens, to tell other calls and tabs
 */
export class Visit {
  /** @type {Map<string, Visit>} */
  static #all = new Map();

  #base;
  #store;
  /** @type {Set<() => void>} */
  #watchers = new Set();
  /** @type {Record<string, Promise<unknown>>} Each resolves when this tab's work of that kind has ended. */
  #turns = {};
  /** @type {Promise<unknown>} Resolves when the latest leave() has ended, in whatever way. */
  #leaving = Promise.resolve();

  /** Returns the one Visit that all Rooms of this URL share. @param {URL} base */
  static at(base) {
    const visit = Visit.#all.get(base.href) ?? new Visit(base);
    Visit.#all.set(base.href, visit);
    return visit;
  }

  /** @param {URL} base */
  constructor(base) {
    this.#base = base;
    this.#store = new Store(base.href);
    /** Whether the page is on Seawall's own origin, so that its requests carry Seawall's cookies. */
    this.isLocal = base.origin === globalThis.location?.origin;
    globalThis.addEventListener?.("storage", () => this.#notify());
  }

  /** @param {string} url @returns {boolean} whether the token may be sent there */
  serves(url) {
    return url.startsWith(`${this.#base.origin}/`);
  }

  /** @param {string} path from the room's URL @returns {string} */
  url(path) {
    return new URL(path, this.#base).href;
  }

  /** @param {"poll" | "leave" | "account" | "session"} action @param {RequestInit} init @returns {Promise<Response>} */
  ask(action, init) {
    const signal = AbortSignal.timeout?.(TIMEOUT_MS);
    return fetch(this.url(action), { method: "POST", redirect: "error", signal, ...init });
  }

  /**
   * Runs work after the earlier work of its kind. That is the work of all tabs where the browser
   * has locks, and else this tab's. A frozen tab or a request that hangs delays it only so long.
   * @template T
   * @param {"poll" | "write"} kind
   * @param {() => Promise<T>} work
   * @returns {Promise<T>}
   */
  exclusively(kind, work) {
    const earlier = this.#turns[kind], signal = AbortSignal.timeout?.(TIMEOUT_MS);
    const run = async () => {
      await Promise.race([earlier, new Promise((resolve) => signal?.addEventListener("abort", resolve))]);
      /** @type {Promise<T> | undefined} */
      let running;
      // The polls' lock has the name by which a tab with an earlier release knows it.
      const lock = kind === "poll" ? this.#base.href : this.#base + kind;
      await globalThis.navigator?.locks?.request(lock, { signal }, () => (running = work())).catch(() => {});
      return running ?? work();
    };
    const result = run();
    this.#turns[kind] = result.catch(() => {});
    return result;
  }

  /**
   * Runs a poll in its turn. A tab that holds nothing first makes sure that no other has just got
   * a ticket or a token, since it would otherwise take a second place.
   * @template T
   * @param {() => Promise<T>} poll
   * @returns {Promise<T>}
   */
  pollInTurn(poll) {
    const holds = () => this.get("ticket") || this.get("token");
    return this.exclusively("poll", async () => {
      await this.#store.catchUp("ticket", "token");
      const held = holds(), answer = await poll();
      if (!held && holds()) await this.#store.announce();
      return answer;
    });
  }

  /** @returns {Record<"ticket" | "token" | "login" | "left", string | null>} what a poll's answer depends on */
  snapshot() {
    return { ticket: this.get("ticket"), token: this.get("token"), login: this.get("login"), left: this.get("left") };
  }

  /**
   * Stores the answer to a poll, which carried any token that was held.
   * @param {Answer} answer
   * @param {string | null} ticket
   * @param {string | null} login
   * @param {string | null} account
   */
  record(answer, ticket, login, account) {
    if (answer.state === "lapsed") this.#mark("lapsed");
    if (login) this.#store.set("login", login);
    if (account) this.#store.set("account", account);
    this.#store.set("token", answer.token);
    this.#store.set("ticket", ticket);
    this.#notify();
  }

  /**
   * Forgets what another account held. Its seat is not freed, since it may be in use on another
   * device. A token whose account is not known stays unclaimed until a poll has confirmed it.
   * @param {string} login
   * @param {number} expiry
   */
  logIn(login, expiry) {
    this.#store.set("expiry", String(expiry));
    const previous = this.get("login");
    if (previous === login || (!previous && this.get("token"))) return;
    if (previous) for (const name of ["token", "ticket", "account"]) this.#store.set(name, null);
    this.#store.set("login", login);
    this.#notify();
  }

  /**
   * Notes that the app has no login token. The place and the seat stay stored for their account,
   * since an app that is starting may not have restored its login yet.
   * @returns {boolean} whether that is a logout from a room that requires a login
   */
  missLogin() {
    const loggedOut = Boolean(this.get("login") && this.get("account")) && Date.now() < Number(this.get("expiry"));
    if (loggedOut) this.#store.set("expiry", String(Infinity)); // a logout does not turn into an expiry
    return loggedOut;
  }

  /**
   * Asks Seawall whose login cookie the browser has now, and forgets what another account held.
   * A poll would say that too, but might take a seat.
   * @returns {Promise<void>}
   */
  async checkLoginCookie() {
    const before = this.get("account");
    const response = await this.ask("account", { method: "GET", credentials: "include" }).catch((cause) => {
      throw new RoomError("unavailable", { cause });
    });
    if (!response.ok && response.status !== 404) throw new RoomError("unavailable", { cause: response });
    const account = response.headers.get("Seawall-Account");
    if (!account || account === before || this.get("account") !== before) return;
    for (const name of ["token", "ticket"]) this.#store.set(name, null);
    this.#store.set("account", account);
    this.#notify();
  }

  /**
   * Stores a renewed token, but only in place of the one that it renews. A late response
   * can then neither bring back a session nor overwrite a newer one.
   * @param {string | null} sent
   * @param {string | null} renewed
   * @returns {string | null} the newer of the two
   */
  renew(sent, renewed) {
    if (sent && renewed && this.get("token") === sent) this.#store.set("token", renewed);
    return renewed || sent;
  }

  /** Notes that the session of a token has ended, unless another has taken its place. @param {string | null} token */
  end(token) {
    if (this.get("token") !== token) return;
    this.#mark("ended");
    this.#store.set("token", null);
    this.#notify();
  }

  /** @returns {Promise<void>} */
  leave() {
    const ticket = this.get("ticket");
    this.#store.set("leaving", this.get("token"));
    this.#mark("left");
    this.#store.set("ticket", null);
    this.#notify();
    // A poll that is under way may yet bring a token. With one in hand there is nothing to wait
    // for, and the page may be about to close.
    const release = () => this.release(this.get("token"), ticket);
    const done = this.get("token") ? release() : this.exclusively("poll", release);
    this.#leaving = done.catch(() => {});
    return done;
  }

  /**
   * Waits for a leave() that is under way, and tries once more to finish one that was not confirmed.
   * Its page may have closed before the answer came, and the dead token would then look like a purchase.
   * @returns {Promise<unknown>}
   */
  finishLeaving() {
    return (this.#leaving = this.#leaving.then(async () => {
      const token = this.get("token");
      if (!token || token !== this.get("leaving")) return;
      await this.release(token).catch(() => {});
      this.#store.set("leaving", null);
    }));
  }

  /**
   * Frees a seat, and holds its token until Seawall has confirmed that. On Seawall's own origin
   * the cookies may hold a seat or a place too, so it is asked even without a token.
   * @param {string | null} token
   * @param {string | null} [ticket] one whose place to give up
   * @returns {Promise<void>}
   */
  async release(token, ticket) {
    const init = { headers: { "Seawall-Token": token ?? "", ...(ticket && { "Seawall-Ticket": ticket }) }, keepalive: true };
    if (token || this.isLocal) {
      if (!this.get("token")) this.#store.set("token", token);
      const response = await this.ask("leave", init).catch((cause) => {
        throw new RoomError("unavailable", { cause });
      });
      const reason = response.headers.get("Seawall-Reason");
      const holdsNothing = reason?.startsWith("token_") || reason === "not_found";
      if (response.status !== 204 && !holdsNothing) throw new RoomError("unavailable", { cause: response });
    } else if (ticket) {
      await this.ask("leave", init).catch(() => {}); // the place lapses by itself otherwise
    }
    if (this.get("token") !== token || this.get("ticket")) return; // the visit has moved on
    for (const name of ["token", "login", "account", "expiry", "leaving"]) this.#store.set(name, null);
  }

  /** Calls back on any change, in this tab or another. @param {() => void} watcher @returns {() => void} what ends that */
  watch(watcher) {
    this.#watchers.add(watcher);
    return () => this.#watchers.delete(watcher);
  }

  #notify() {
    for (const watcher of [...this.#watchers]) watcher();
  }

  /** @param {"left" | "lapsed" | "ended"} name */
  #mark(name) {
    this.#store.set(name, Math.random().toString(36).slice(2));
  }

  /** @param {string} name @returns {string | null} */
  get(name) {
    return this.#store.get(name);
  }
}
