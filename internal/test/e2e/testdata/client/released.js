// Seawall's client for single-page apps. It queues when the API asks for a
// token, and keeps the ticket and the token in localStorage for all tabs.

/**
 * @typedef {object} Answer
 * @property {"new"|"early"|"waiting"|"admitted"|"lapsed"|"closed"} state
 * @property {number} [poll_seconds]
 * @property {number} [ahead]
 * @property {number} [eta_seconds]
 * @property {[number, number]} [eta_range]
 * @property {number} [opens_in_seconds]
 * @property {boolean} [paused]
 * @property {string} [message]
 * @property {string} [reference]
 * @property {string} [ticket]
 * @property {string} [token]
 */

/** Thrown when waiting cannot end in admission. */
export class RoomError extends Error {
  /** @param {"closed"|"lapsed"|"login_required"|"not_found"} reason */
  constructor(reason) {
    super(`Seawall: ${reason}`);
    this.reason = reason;
  }
}

export class Room {
  #base;
  #options;
  /** @type {Map<string, string>} Stands in where storage is forbidden. */
  #memory = new Map();
  /** @type {Promise<string> | undefined} */
  #entering;

  /**
   * @param {string} name
   * @param {object} [options]
   * @param {string} [options.origin] where Seawall is; by default, where this file came from
   * @param {(answer: Answer) => void} [options.onUpdate] called with each answer while waiting
   * @param {() => string | Promise<string>} [options.bearer] gives the login token, if the room needs one
   * @param {AbortSignal} [options.signal] stops the waiting, and keeps the place
   */
  constructor(name, options = {}) {
    this.#base = new URL(`/.seawall/rooms/${encodeURIComponent(name)}/`, options.origin ?? import.meta.url);
    this.#options = options;
  }

  /**
   * Like fetch, with the token. If Seawall turns the request away, nothing has
   * reached the origin, so this waits in line and sends it once more.
   * @param {RequestInfo | URL} resource
   * @param {RequestInit} [init]
   * @returns {Promise<Response>}
   */
  async fetch(resource, init) {
    const request = new Request(resource, init);
    if (new URL(request.url).origin !== this.#base.origin) return fetch(request);

    const token = this.#get("token");
    const response = await this.#send(request.clone(), token);
    if (response.status !== 403 || !response.headers.get("Seawall-Reason")?.startsWith("token_")) return response;
    if (this.#get("token") === token) this.#set("token", null);
    return this.#send(request, await this.enter());
  }

  /**
   * Waits in line, unless there is a token already.
   * @returns {Promise<string>} the token
   */
  enter() {
    return (this.#entering ??= this.#wait().finally(() => (this.#entering = undefined)));
  }

  /**
   * Ends the session, so that the next in line can have the seat.
   * @returns {Promise<void>}
   */
  async leave() {
    const token = this.#get("token");
    this.#set("token", null);
    if (token) await this.#post("leave", { "Seawall-Token": token });
  }

  /** @param {Request} request @param {string | null} token @returns {Promise<Response>} */
  async #send(request, token) {
    if (token) request.headers.set("Seawall-Token", token);
    const response = await fetch(request);
    const renewed = response.headers.get("Seawall-Token");
    if (renewed && this.#get("token")) this.#set("token", renewed);
    return response;
  }

  /** @returns {Promise<string>} */
  async #wait() {
    for (let first = true; ; first = false) {
      // One tab polls at a time, so that all of them come to hold one ticket.
      const answer = await (navigator.locks?.request(this.#base.href, () => this.#poll()) ?? this.#poll());
      if (answer.state && answer.state !== "new") this.#options.onUpdate?.(answer);
      if (answer.state === "admitted") return answer.token;
      // A ticket that is dead at the first poll is left from an earlier visit.
      if (answer.state === "closed" || (answer.state === "lapsed" && !first)) throw new RoomError(answer.state);
      await this.#sleep(answer.poll_seconds ?? 0);
    }
  }

  /** @param {number} seconds @returns {Promise<void>} */
  async #sleep(seconds) {
    const { signal } = this.#options;
    let wake;
    signal?.throwIfAborted();
    await new Promise((resolve) => {
      setTimeout((wake = resolve), seconds * 1000);
      signal?.addEventListener("abort", wake);
    });
    signal?.removeEventListener("abort", wake);
    signal?.throwIfAborted();
  }

  /** @returns {Promise<Partial<Answer>>} without a state, if the poll must be tried again */
  async #poll() {
    const token = this.#get("token"), ticket = this.#get("ticket"), bearer = await this.#options.bearer?.();
    if (token) return { state: "admitted", token };
    let response, answer;
    try {
      response = await this.#post("poll", {
        ...(ticket && { "Seawall-Ticket": ticket }),
        ...(bearer && { Authorization: `Bearer ${bearer}` }),
      });
      answer = await response.json();
    } catch {
      return { poll_seconds: 3 + 4 * Math.random() };
    }
    if (response.status === 401 || response.status === 404) throw new RoomError(answer.reason);
    if (!response.ok) return { poll_seconds: (answer.retry_after ?? 3) + 4 * Math.random() };

    if (answer.token) this.#set("token", answer.token);
    if (answer.state !== "closed") this.#set("ticket", answer.token ? null : answer.ticket);
    return answer;
  }

  /** @param {string} action @param {Record<string, string>} headers @returns {Promise<Response>} */
  #post(action, headers) {
    return fetch(new URL(action, this.#base), { method: "POST", headers, credentials: "omit", signal: AbortSignal.timeout?.(20000) });
  }

  /** @param {string} name @returns {string | null} */
  #get(name) {
    try {
      return localStorage.getItem(this.#base + name);
    } catch {
      return this.#memory.get(name) ?? null;
    }
  }

  /** @param {string} name @param {string | null | undefined} value */
  #set(name, value) {
    try {
      if (value) localStorage.setItem(this.#base + name, value);
      else localStorage.removeItem(this.#base + name);
    } catch {
      this.#memory.set(name, value);
    }
  }
}
