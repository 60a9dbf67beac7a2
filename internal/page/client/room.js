import { Call } from "./call.js";
import { RoomError } from "./error.js";
import { Guard } from "./guard.js";
import { isHiddenRedirect } from "./http.js";
import { FINISHED_STATES, isAboutReceipt, isStored } from "./receipt.js";
import { Visit } from "./visit.js";
import { Wait } from "./wait.js";
/** @import { FetchOptions, Outcome, RoomOptions } from "./types.js" */

/** These are the only refusals of a request that may have been processed. */
const DOUBTFUL_REFUSALS = ["write_unknown", "outcome_unknown", "internal_error"];

/** @type {WeakMap<object, Outcome>} The outcome of the calls that each error has ended. */
const outcomes = new WeakMap();

/**
 * Says what became of a request: the origin has answered it, the buffer still holds it, it was
 * certainly not sent, or nobody knows. Only after not_sent is it safe to send an order again.
 * @param {unknown} result the response of Room.fetch, or the error that it threw
 * @returns {Outcome}
 */
export function outcomeOf(result) {
  if (!(result instanceof Response)) return outcomes.get(Object(result)) ?? "unknown";
  const reason = result.headers.get("Seawall-Reason"), state = result.headers.get("Seawall-State");
  // The 202 for a repeat of a finished write does not say what the origin answered.
  if (isStored(result)) return FINISHED_STATES.includes(state ?? "") ? "unknown" : "queued";
  if (state === "in_doubt") return "unknown";
  if (reason) return result.redirected || isAboutReceipt(result) || DOUBTFUL_REFUSALS.includes(reason) ? "unknown" : "not_sent";
  return result.status >= 500 || isHiddenRedirect(result) ? "unknown" : "answered";
}

/**
 * Calls that share a signal or a wait end with one error, so it is in doubt unless they all had the same outcome.
 * @param {unknown} error
 * @param {Outcome} outcome
 */
function noteOutcome(error, outcome) {
  const earlier = outcomes.get(Object(error)) ?? outcome;
  outcomes.set(Object(error), earlier === outcome ? outcome : "unknown");
}

/** One visitor's way into a waiting room. */
export class Room {
  #options;
  #visit;
  /** @type {{token: Promise<string>, guard: Guard, callers: number} | undefined} The wait that all calls share. */
  #wait;

  /** @param {string} name @param {RoomOptions} [options] */
  constructor(name, options = {}) {
    this.#options = options;
    this.#visit = Visit.at(new URL(`/.seawall/rooms/${encodeURIComponent(name)}/`, options.origin ?? import.meta.url));
  }

  /**
   * Like fetch, with the token. If Seawall refuses the request for lack of a seat, this waits in
   * line and then sends it. If the buffer stores it, this waits for the origin's answer.
   * Give the response or the error to outcomeOf to learn what happened.
   * @param {RequestInfo | URL} resource
   * @param {RequestInit & FetchOptions} [init]
   * @returns {Promise<Response>}
   */
  async fetch(resource, init) {
    /** @type {Call | undefined} */
    let call;
    try {
      call = new Call(this.#visit, new Request(resource, init), this.#options, init?.onReceipt);
      return await call.run((guard) => this.#awaitToken(guard));
    } catch (error) {
      // The purchase for which a session has ended may be the very one that this call repeats.
      const ended = error instanceof RoomError && error.reason === "ended";
      noteOutcome(error, ended ? "unknown" : (call?.outcome ?? "not_sent"));
      throw error;
    } finally {
      call?.close();
    }
  }

  /**
   * Waits in line, unless Seawall confirms that the visitor has a seat already.
   * @returns {Promise<string>} the token
   */
  async enter() {
    const guard = new Guard(this.#visit, this.#options.signal);
    try {
      await guard.checkLogin(this.#options);
      return await this.#awaitToken(guard);
    } finally {
      guard.close();
    }
  }

  /**
   * Gives up the place or the seat, and cancels the calls that are waiting in any tab. If Seawall
   * does not confirm that the seat is free, this keeps the token and throws, and can be called again.
   * @returns {Promise<void>}
   */
  leave() {
    return this.#visit.leave();
  }

  /**
   * Asks for how long the session can still go on if the visitor stays active. Asking does not count as activity.
   * @returns {Promise<number | null>} the seconds, which are 0 without a session, or null if no end is in sight
   */
  async timeLeft() {
    const headers = { "Seawall-Token": this.#visit.get("token") ?? "" };
    const response = await this.#visit.ask("session", { method: "GET", headers }).catch((cause) => {
      throw new RoomError("unavailable", { cause });
    });
    if (response.ok) return (await response.json()).seconds_left;
    if (response.headers.get("Seawall-Reason")?.startsWith("token_")) return 0;
    throw new RoomError("unavailable", { cause: response });
  }

  /**
   * Joins the shared wait, which goes on for as long as any call wants its token.
   * @param {Guard} caller
   * @returns {Promise<string>}
   */
  async #awaitToken(caller) {
    caller.check();
    if (!this.#wait || this.#wait.guard.signal.aborted) {
      const guard = new Guard(this.#visit);
      this.#wait = { guard, callers: 0, token: new Wait(this.#visit, guard, this.#options).run() };
    }
    const wait = this.#wait;
    wait.callers++;
    // The wait stops in the same turn as its last caller, so that no poll can start in between.
    const withdraw = () => --wait.callers === 0 && wait.guard.stop(caller.signal.reason);
    caller.signal.addEventListener("abort", withdraw);
    try {
      return await caller.race(wait.token);
    } finally {
      caller.signal.removeEventListener("abort", withdraw);
      if (!caller.signal.aborted) wait.guard.stop();
    }
  }
}
