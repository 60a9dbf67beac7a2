import { RoomError } from "./error.js";
import { Guard } from "./guard.js";
import { SHOW_REDIRECTS, hiddenRedirect, isWrite, override, redirected, restoreRedirect, settingsOf } from "./http.js";
import { loginOf } from "./login.js";
import { Delivery, isStored } from "./receipt.js";
/** @import { FetchOptions, Outcome, RoomOptions } from "./types.js" */
/** @import { Visit } from "./visit.js" */

const MAX_REDIRECTS = 20;

/**
 * A Call is one call of Room.fetch, with the redirects that follow from it.
 *
 * Its state is its Outcome. It begins as not_sent, is unknown while a request is under way, and
 * goes back only on a refusal of that very request. A write is sent only in the state not_sent, or
 * where the origin redirects it with 307 or 308. It is queued while the buffer holds it.
 */
export class Call {
  /** @type {Outcome} */
  outcome = "not_sent";
  #visit;
  #options;
  #onReceipt;
  #request;
  /** Whether the app's own request is a write. */
  #writes;
  /** @type {Response | undefined} The origin's latest redirect. */
  #redirect;
  #sentAt = 0;
  /** @type {(value?: unknown) => void} */
  #endTurn = () => {};

  /** @param {Visit} visit @param {Request} request @param {RoomOptions} options @param {FetchOptions["onReceipt"]} onReceipt */
  constructor(visit, request, options, onReceipt) {
    this.#onReceipt = onReceipt;
    this.#visit = visit;
    this.#options = options;
    this.#request = request;
    this.#writes = isWrite(request);
    this.guard = new Guard(visit, options.signal, request.signal);
    if (this.#writes) this.guard.expect("ended");
  }

  /** @param {(guard: Guard) => Promise<string>} awaitToken @returns {Promise<Response>} */
  async run(awaitToken) {
    if (!this.#visit.serves(this.#request.url) || this.#request.mode === "no-cors") {
      this.#request.signal.throwIfAborted();
      this.outcome = "unknown";
      return fetch(this.#request);
    }
    let token = await this.#heldToken();
    for (let redirects = 0, queued = false; redirects <= MAX_REDIRECTS; ) {
      // What follows a write's redirect is a receipt or the like, and its fate is not the write's.
      const afterWrite = this.#writes && !isWrite(this.#request) ? this.#redirect : undefined;
      let response;
      try {
        response = await this.#send(token);
      } catch (error) {
        if (afterWrite && !this.#request.signal.aborted) return afterWrite;
        throw error;
      }
      if (isWrite(this.#request) && this.#visit.serves(response.url) && isStored(response)) {
        if (!this.guard.signal.aborted) token = this.#visit.renew(token, response.headers.get("Seawall-Token"));
        response = await this.#awaitDelivery(response, token);
        // A refusal is now about the receipt, and is never a reason to send the write again.
        if (response.headers.has("Seawall-Reason")) return response;
      }
      const ours = this.#visit.serves(response.url);
      const reason = ours ? response.headers.get("Seawall-Reason") : null;
      if (ours && !this.guard.signal.aborted) token = this.#visit.renew(token, response.headers.get("Seawall-Token"));
      const ended = reason === "token_ended" && !(await saysReset(response));
      if (ended) this.#visit.end(token);

      if (ours && response.status === 203 && response.headers.has("Seawall-Redirect")) {
        this.#redirect = restoreRedirect(response);
        this.#request = await redirected(this.#request, this.#redirect);
        redirects++;
      } else if (afterWrite && (reason || response.type === "opaqueredirect")) {
        return afterWrite;
      } else if (reason && this.#writes && response.redirected) {
        return hiddenRedirect(this.#request.url, response.url);
      } else if (ended && this.#writes) {
        throw new RoomError("ended");
      } else if (reason?.startsWith("token_") && response.redirected) {
        // A read has come here without the token, which the browser was not trusted with.
        this.#redirect = new Response(null, { status: 307, headers: { Location: response.url } });
        this.#request = await redirected(this.#request, override(this.#redirect, { url: this.#request.url }));
        redirects++;
      } else if (reason?.startsWith("token_") && !queued) {
        if (!this.#redirect) this.outcome = "not_sent";
        await this.guard.checkLogin(this.#options);
        token = await awaitToken(this.guard);
        if (this.#writes) await this.#takeTurn();
        await this.guard.checkLogin(this.#options);
        queued = true;
      } else {
        return this.#redirect ? override(response, { redirected: true }) : response;
      }
    }
    throw new TypeError("Seawall: too many redirects");
  }

  close() {
    this.#endTurn();
    this.guard.close();
  }

  /**
   * Waits for the origin's answer to a stored write. That needs no seat, so it goes on when the visit is over.
   * @param {Response} stored
   * @param {string | null} token
   * @returns {Promise<Response>}
   */
  async #awaitDelivery(stored, token) {
    const guard = new Guard(this.#visit, this.#options.signal, this.#request.signal);
    guard.ignoreVisit();
    const delivery = new Delivery(this.#request, stored, guard, this.#onReceipt);
    try {
      return await delivery.follow(token, this.#sentAt);
    } catch (error) {
      if (!delivery.finished) this.outcome = "queued";
      throw error;
    } finally {
      guard.close();
    }
  }

  /**
   * Makes writes that have waited together go one after another, in all tabs. If they are two taps
   * on Pay, the first can then end the session before the second is sent.
   */
  #takeTurn() {
    const ended = new Promise((resolve) => (this.#endTurn = resolve));
    return this.guard.race(new Promise((begin) => this.#visit.exclusively("write", () => (begin(undefined), ended))));
  }

  /**
   * Returns the stored token, unless it may be another account's or its owner has logged out.
   * @returns {Promise<string | null>}
   */
  async #heldToken() {
    const visit = this.#visit, { credentials } = this.#request;
    await this.guard.race(visit.finishLeaving());
    this.guard.check();
    if (!visit.get("token")) return null;
    const { bearer, loggedOut } = await this.guard.askLogin(this.#options), login = loginOf(bearer);
    if (loggedOut || (login && login !== visit.get("login"))) return null;

    // Seawall compares the token with a login cookie by itself, but only if the request carries that.
    const carriesCookies = credentials === "include" || (credentials === "same-origin" && visit.isLocal);
    if (visit.get("account") && !visit.get("login") && !carriesCookies) await this.guard.race(visit.checkLoginCookie());
    return visit.get("token");
  }

  /**
   * Sends the current request in such a way that the token cannot follow a redirect to another origin.
   * @param {string | null} token
   * @returns {Promise<Response>}
   */
  async #send(token) {
    const request = this.#request, { isLocal } = this.#visit;
    if (!this.#redirect) this.guard.check();
    this.outcome = "unknown";
    this.#sentAt = Date.now();
    // Even when empty, the header tells Seawall that this request queues by itself.
    // Across origins that goes without saying, and would cost a preflight.
    if (!this.#visit.serves(request.url) || !(token || isLocal)) return fetch(request.clone());

    const headers = new Headers(request.headers);
    headers.set("Seawall-Token", token ?? "");
    if (request.redirect !== "follow") return fetch(request.clone(), { ...settingsOf(request), headers });

    headers.append("Content-Language", SHOW_REDIRECTS);
    // Seawall cannot show every redirect. On the page's own origin, the browser can be told to
    // follow only those that stay there. In that mode, a page's policy of no-referrer would make
    // the Origin header null, which fails the origin's checks against forgery.
    /** @type {RequestInit} */
    const confined = isLocal && isWrite(request) ? { mode: "same-origin", referrerPolicy: "same-origin" } : { redirect: "manual" };
    const response = await fetch(request.clone(), { ...settingsOf(request), headers, ...confined });
    if (response.type !== "opaqueredirect" || isWrite(request)) return response;
    const repeated = await fetch(request.clone()); // a read can be repeated without the token
    return repeated.redirected ? repeated : response;
  }
}

/**
 * Reports whether a refusal says that the session went with its whole line, and so not by a purchase.
 * @param {Response} refusal
 * @returns {Promise<boolean>}
 */
function saysReset(refusal) {
  return refusal.clone().json().then((problem) => problem?.reset === true, () => false);
}
