import { RoomError } from "./error.js";
import { loginOf } from "./login.js";
/** @import { Guard } from "./guard.js" */
/** @import { Answer, RoomOptions } from "./types.js" */
/** @import { Visit } from "./visit.js" */

/** A new visitor needs up to four polls in a row. Any more are paced, whatever causes them. */
const MAX_POLLS_IN_A_ROW = 4;

/** For these reasons a visitor cannot join just now, although the line can be reached. */
const BUSY_REASONS = ["line_full", "too_many_joins", "too_many_codes", "challenge_unavailable", "challenge_failed"];

/** A Wait polls until the visitor is admitted, or cannot be. */
export class Wait {
  #visit;
  #guard;
  #options;
  /**
   * A wait is resuming until it has seen a live ticket. One that is dead before then is left from
   * an earlier visit, and the wait is then restarted with a new one.
   * @type {"resuming" | "restarted" | "in_line"}
   */
  #state = "resuming";
  /** @type {string | null} The latest ticket. If it goes from the storage, only Seawall can say why. */
  #ticket = null;
  /** @type {Answer | undefined} The line's latest answer. */
  #last;
  #failures = 0;
  /** @type {string | undefined} The answer to the room's challenge, for the next poll. */
  #proof;
  #challengeFailed = false;
  /** Whether polls carry cookies to another origin. Only Seawall's last answer can allow that. */
  #sendsCookies = false;

  /** @param {Visit} visit @param {Guard} guard @param {RoomOptions} options */
  constructor(visit, guard, options) {
    this.#visit = visit;
    this.#guard = guard;
    this.#options = options;
  }

  /** @returns {Promise<string>} the token */
  async run() {
    const guard = this.#guard;
    try {
      await guard.race(this.#visit.finishLeaving());
      for (let inARow = 1; ; inARow++) {
        const bearer = await guard.checkLogin(this.#options);
        // One tab polls at a time, so that all of them come to hold one ticket. A poll is never
        // cut short, since its answer may hold a seat.
        const answer = await guard.race(this.#visit.pollInTurn(() => this.#poll(bearer)));
        const next = answer && "challenge" in answer ? await this.#solve(answer.challenge) : answer;
        const token = next && this.#advance(next);
        if (token) return token;
        const seconds = next?.poll_seconds || (inARow < MAX_POLLS_IN_A_ROW ? 0 : 1);
        if (seconds) {
          await this.#sleep(seconds);
          inARow = 0;
        }
      }
    } catch (error) {
      if (error instanceof RoomError && error.reason === "lapsed") this.#tell({ state: "lapsed" });
      throw error;
    } finally {
      guard.close();
    }
  }

  /**
   * Takes the wait to its next state, and tells the app.
   * @param {Answer | {state: "new"}} answer
   * @returns {string | undefined} the token, on admission
   */
  #advance(answer) {
    switch (answer.state) {
      case "lapsed":
        if (this.#state !== "resuming") throw new RoomError("lapsed");
        this.#state = "restarted";
        return;
      case "closed":
        this.#tell(answer);
        throw new RoomError("closed");
      case "admitted":
        this.#tell({ ahead: 0, ...answer });
        return answer.token;
      case "busy":
      case "reconnecting":
        this.#tell(answer);
        return;
      case "new":
        return;
    }
    this.#state = "in_line";
    this.#guard.expect("lapsed");
    this.#last = answer;
    this.#tell(answer);
  }

  /**
   * Solves the room's challenge. The code for that is loaded only now, since most rooms have none.
   * @param {object} challenge
   * @returns {Promise<Answer | undefined>} what to tell the app, if that failed
   */
  async #solve(challenge) {
    const guard = this.#guard, onProgress = (/** @type {number} */ progress) => this.#tell({ state: "challenge", progress });
    // A browser does not fetch a module again that has once failed.
    const retry = this.#challengeFailed ? `?retry=${Date.now()}` : "";
    this.#tell({ state: "challenge" });
    try {
      const { solve } = await guard.race(import(/* webpackIgnore: true */ /* @vite-ignore */ this.#visit.url(`../../challenge.js${retry}`)));
      this.#proof = await guard.race(solve(challenge, { element: this.#options.challengeElement, onProgress, signal: guard.signal }));
    } catch (error) {
      guard.check();
      console.error(error);
      this.#challengeFailed = true;
      return this.#failure("challenge_failed", 10);
    }
  }

  /** A fault in the app's display must not cost the visitor its place. @param {Answer} answer */
  #tell(answer) {
    try {
      this.#options.onUpdate?.({ ...answer });
    } catch (error) {
      console.error(error);
    }
  }

  /**
   * Polls once, and stores what the answer holds.
   * @param {string | null | undefined} bearer
   * @returns {Promise<Answer | {state: "new", poll_seconds?: number} | {state: "challenge", challenge: object} | undefined>} nothing, if the poll is to be repeated
   */
  async #poll(bearer) {
    const visit = this.#visit, sentCookies = this.#sendsCookies;
    this.#guard.check();
    const before = visit.snapshot(), ticket = before.ticket ?? this.#ticket;
    // A header takes only ASCII, and so does a code, once wide letters are made narrow.
    const code = this.#last?.lane ? "" : this.#options.code?.()?.normalize("NFKC").replace(/[\s\p{Dash}\p{Cf}]/gu, "").replace(/[^!-~]/g, "?");
    const proof = this.#proof;
    this.#proof = undefined;
    let response, body;
    try {
      response = await visit.ask("poll", {
        headers: {
          "Seawall-Token": before.token ?? "",
          ...(ticket && { "Seawall-Ticket": ticket }),
          ...(code && { "Seawall-Code": code }),
          ...(proof && { "Seawall-Proof": proof }),
          ...(bearer && { Authorization: `Bearer ${bearer}` }),
        },
        credentials: sentCookies ? "include" : "same-origin",
      });
      if (response.ok) body = await response.json();
    } catch {
      this.#sendsCookies = false;
      return this.#failure("network");
    }

    const after = visit.snapshot();
    if (after.left !== before.left) {
      // The seat was taken while the visitor left. If it cannot be freed, the token stays for leave().
      if (body?.token) await visit.release(body.token).catch(() => {});
      return;
    }
    if (JSON.stringify(after) !== JSON.stringify(before)) return; // the answer is about something older

    const { headers } = response, account = headers.get("Seawall-Account"), reason = headers.get("Seawall-Reason");
    this.#sendsCookies = !visit.isLocal && !bearer && account !== null && headers.get("Access-Control-Allow-Credentials") === "true";
    if (this.#sendsCookies && !sentCookies) return; // the login may be in a cookie
    if (reason === "login_required" || reason === "not_found" || reason === "code_required" || reason === "code_invalid") throw new RoomError(reason);
    if (typeof body?.state !== "string") return this.#failure(reason ?? "network", Number(headers.get("Retry-After")));

    this.#failures = 0;
    this.#ticket = body.state === "closed" ? ticket : body.token ? null : (body.ticket ?? null);
    visit.record(body, this.#ticket, loginOf(bearer), account);
    if (account) this.#guard.expect("account");
    return proof && body.challenge ? this.#failure("challenge_failed", 3) : body;
  }

  /** @param {string} reason @param {number} [retryAfter] in seconds @returns {Answer} */
  #failure(reason, retryAfter) {
    const backoff = Math.min(2 ** this.#failures++, 4);
    const poll_seconds = Math.max(retryAfter || 0, backoff) + backoff * Math.random();
    if (BUSY_REASONS.includes(reason)) return { state: "busy", reason, poll_seconds };
    const { ahead, reference, no_place } = this.#last ?? {};
    return { state: "reconnecting", reason, poll_seconds, ahead, reference, no_place };
  }

  /**
   * Sleeps until the next poll is due, the network is back, or another tab has been admitted.
   * @param {number} seconds
   */
  #sleep(seconds) {
    const token = this.#visit.get("token");
    return this.#guard.sleep(seconds, () => !token && this.#visit.get("token"));
  }
}
