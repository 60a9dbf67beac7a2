// Seawall's client for single-page apps. Room.fetch is like fetch, and waits in line when the
// API asks for a token. docs/apps.md is its manual.
//
// What a visitor holds is kept in a Visit, which all tabs share:
//
//   state     holds     leads to
//   outside   nothing   waiting, on the first poll
//   waiting   a ticket  inside, on admission; outside, on a lapse, leave() or a new account
//   inside    a token   outside, when the token dies, on leave() or on a new account
//
// Each call of fetch has a state of its own, which is its Outcome. It begins as not_sent, is
// unknown while a request is under way, and goes back only on a refusal of that very request.
// A write is sent only in the state not_sent, or where the origin redirects it with 307 or 308.

/**
 * What onUpdate is told. A figure is missing whenever it is not known.
 * @typedef {object} Answer
 * @property {"early"|"waiting"|"admitted"|"lapsed"|"closed"|"busy"|"reconnecting"} state
 * @property {number} [ahead] How many are ahead. While reconnecting, it is the last that was known.
 * @property {number} [eta_seconds] The likely wait.
 * @property {[number, number]} [eta_range] The shortest and the longest likely wait, in seconds.
 * @property {number} [opens_in_seconds] How long it is until the line opens.
 * @property {string} [opens_at] When the line opens, in RFC 3339.
 * @property {boolean} [no_place] The line could not give the visitor a place yet.
 * @property {boolean} [paused] Nobody is being admitted.
 * @property {string} [message] The operator's message, as plain text.
 * @property {string} [reference] The visitor's name, for support.
 * @property {string} [reason] Why the state is busy or reconnecting: a Seawall-Reason, or "network".
 * @property {number} [poll_seconds] How long it is until the next poll.
 * @property {string} [ticket]
 * @property {string} [token]
 */

/**
 * @typedef {object} RoomOptions
 * @property {string} [origin] Where Seawall is. By default, that is where this file came from.
 * @property {(answer: Answer) => void} [onUpdate] Is called after each poll, even one that failed.
 * @property {() => string | null | undefined | Promise<string | null | undefined>} [bearer] Gives the login token, if there is one.
 * @property {AbortSignal} [signal] Stops all waiting and sending for good, and keeps the place.
 */

/** @typedef {"closed"|"lapsed"|"login_required"|"not_found"|"left"|"account_changed"|"ended"|"unavailable"} Reason */

/** @typedef {"answered"|"not_sent"|"unknown"} Outcome */

/** This bounds a poll, a leave, and the wait for a lock. */
const TIMEOUT_MS = 20_000;
/** A new visitor needs up to four polls in a row. Any more are paced, whatever causes them. */
const MAX_POLLS_IN_A_ROW = 4;
const MAX_REDIRECTS = 20;
/** In Content-Language, this asks Seawall to show redirects. That header needs no preflight. */
const SHOW_REDIRECTS = "x-seawall-redirects";
/** These are the only refusals of a request that may have been processed. */
const DOUBTFUL_REFUSALS = ["write_unknown", "outcome_unknown"];

/** Says why a call cannot go on. */
export class RoomError extends Error {
  /** @param {Reason} reason @param {{cause?: unknown}} [options] */
  constructor(reason, options) {
    super(`Seawall: ${reason}`, options);
    this.name = "RoomError";
    /** @type {Reason} */
    this.reason = reason;
  }
}

/** @type {WeakMap<object, Outcome>} The outcome of the calls that each error has ended. */
const outcomes = new WeakMap();

/**
 * Says what became of a request: the origin has answered it, it was certainly not sent, or
 * nobody knows. Only after not_sent is it safe to send an order again.
 * @param {unknown} result the response of Room.fetch, or the error that it threw
 * @returns {Outcome}
 */
export function outcomeOf(result) {
  if (!(result instanceof Response)) return outcomes.get(Object(result)) ?? "unknown";
  const reason = result.headers.get("Seawall-Reason");
  if (reason) return result.redirected || DOUBTFUL_REFUSALS.includes(reason) ? "unknown" : "not_sent";
  return result.status >= 500 ? "unknown" : "answered";
}

/**
 * Calls that share a signal or a wait end with one error, so doubt about any of them stands.
 * @param {unknown} error
 * @param {Outcome} outcome
 */
function noteOutcome(error, outcome) {
  if (outcomes.get(Object(error)) !== "unknown") outcomes.set(Object(error), outcome);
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
   * line and then sends it. Give the response or the error to outcomeOf to learn what happened.
   * @param {RequestInfo | URL} resource
   * @param {RequestInit} [init]
   * @returns {Promise<Response>}
   */
  async fetch(resource, init) {
    /** @type {Call | undefined} */
    let call;
    try {
      call = new Call(this.#visit, new Request(resource, init), this.#options);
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

/** A Call is one call of Room.fetch, with the redirects that follow from it. */
class Call {
  /** @type {Outcome} */
  outcome = "not_sent";
  #visit;
  #options;
  #request;
  /** Whether the app's own request is a write. */
  #writes;
  /** @type {Response | undefined} The origin's latest redirect. */
  #redirect;
  /** @type {(value?: unknown) => void} */
  #endTurn = () => {};

  /** @param {Visit} visit @param {Request} request @param {RoomOptions} options */
  constructor(visit, request, options) {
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
      const ours = this.#visit.serves(response.url);
      const reason = ours ? response.headers.get("Seawall-Reason") : null;
      if (ours && !this.guard.signal.aborted) token = this.#visit.renew(token, response.headers.get("Seawall-Token"));
      if (reason === "token_ended") this.#visit.end(token);

      if (ours && response.status === 203 && response.headers.has("Seawall-Redirect")) {
        this.#redirect = restoreRedirect(response);
        this.#request = await redirected(this.#request, this.#redirect);
        redirects++;
      } else if (reason && this.#writes && (afterWrite || response.redirected)) {
        // The browser has hidden the status of a redirect that it followed by itself.
        return afterWrite ?? override(new Response(null, { status: 303, headers: { Location: response.url } }), { url: this.#request.url });
      } else if (reason === "token_ended" && this.#writes) {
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
        this.guard.check();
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
   * Makes writes that have waited together go one after another, in all tabs. If they are two taps
   * on Pay, the first can then end the session before the second is sent.
   */
  #takeTurn() {
    const ended = new Promise((resolve) => (this.#endTurn = resolve));
    return this.guard.race(new Promise((begin) => this.#visit.exclusively("write", () => (begin(undefined), ended))));
  }

  /**
   * Returns the stored token, unless it may be another account's. A poll then finds that out.
   * @returns {Promise<string | null>}
   */
  async #heldToken() {
    await this.guard.race(this.#visit.leaving);
    const login = this.#visit.get("token") && loginOf(await this.guard.checkLogin(this.#options));
    this.guard.check();
    return login && login !== this.#visit.get("login") ? null : this.#visit.get("token");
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

/** @param {Request} request */
function isWrite(request) {
  return !["GET", "HEAD", "OPTIONS"].includes(request.method);
}

/** @param {Request} request @returns {RequestInit} all of it but its URL, method, headers and body */
function settingsOf({ cache, credentials, integrity, keepalive, mode, redirect, referrer, referrerPolicy, signal }) {
  return { cache, credentials, integrity, keepalive, mode, redirect, referrer, referrerPolicy, signal };
}

/**
 * Sets properties of a response that its constructor cannot.
 * @param {Response} response
 * @param {{url?: string, redirected?: boolean}} properties
 */
function override(response, properties) {
  for (const [name, value] of Object.entries(properties)) Object.defineProperty(response, name, { value });
  return response;
}

/** @param {Response} shown a redirect as Seawall shows it @returns {Response} the one that the origin sent */
function restoreRedirect(shown) {
  const status = Number(shown.headers.get("Seawall-Redirect"));
  return override(new Response(shown.body, { status, headers: shown.headers }), { url: shown.url });
}

/**
 * Returns the request that follows a redirect, by the rules of the Fetch standard's HTTP-redirect fetch.
 * @param {Request} request
 * @param {Response} redirect
 * @returns {Promise<Request>}
 */
async function redirected(request, redirect) {
  const url = new URL(redirect.headers.get("Location") ?? "", redirect.url), headers = new Headers(request.headers);
  if (!/^https?:$/.test(url.protocol)) throw new TypeError("Seawall: a redirect leads to another scheme");
  if (url.origin !== new URL(request.url).origin) {
    for (const name of ["Authorization", "Seawall-Token"]) headers.delete(name);
  }
  let { method } = request;
  if (redirect.status === 303 ? method !== "HEAD" : redirect.status < 303 && method === "POST") {
    method = "GET";
    for (const name of ["Encoding", "Language", "Location", "Type"]) headers.delete(`Content-${name}`);
  }
  const body = method === "GET" || method === "HEAD" ? null : await request.clone().arrayBuffer();
  return new Request(url, { ...settingsOf(request), method, headers, body });
}

/** A Wait polls until the visitor is admitted, or cannot be. */
class Wait {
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
      await guard.race(this.#visit.leaving);
      for (let inARow = 1; ; inARow++) {
        const bearer = await guard.checkLogin(this.#options);
        // One tab polls at a time, so that all of them come to hold one ticket. A poll is never
        // cut short, since its answer may hold a seat.
        const answer = await guard.race(this.#visit.exclusively("poll", () => this.#poll(bearer)));
        const token = answer && this.#advance(answer);
        if (token) return token;
        const seconds = answer?.poll_seconds || (inARow < MAX_POLLS_IN_A_ROW ? 0 : 1);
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
   * @returns {Promise<Answer | {state: "new", poll_seconds?: number} | undefined>} nothing, if the poll is to be repeated
   */
  async #poll(bearer) {
    const visit = this.#visit, sentCookies = this.#sendsCookies;
    this.#guard.check();
    const before = visit.snapshot(), ticket = before.ticket ?? this.#ticket;
    let response, body;
    try {
      response = await visit.post("poll", {
        headers: {
          "Seawall-Token": before.token ?? "",
          ...(ticket && { "Seawall-Ticket": ticket }),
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
    if (reason === "login_required" || reason === "not_found") throw new RoomError(reason);
    if (typeof body?.state !== "string") return this.#failure(reason ?? "network", Number(headers.get("Retry-After")));

    this.#failures = 0;
    this.#ticket = body.state === "closed" ? ticket : body.token ? null : (body.ticket ?? null);
    visit.record(body, this.#ticket, loginOf(bearer), account);
    if (account) this.#guard.expect("account");
    return body;
  }

  /** @param {string} reason @param {number} [retryAfter] in seconds @returns {Answer} */
  #failure(reason, retryAfter) {
    const backoff = Math.min(2 ** this.#failures++, 4);
    const poll_seconds = Math.max(retryAfter || 0, backoff) + backoff * Math.random();
    if (reason === "line_full" || reason === "too_many_joins") return { state: "busy", reason, poll_seconds };
    const { ahead, reference, no_place } = this.#last ?? {};
    return { state: "reconnecting", reason, poll_seconds, ahead, reference, no_place };
  }

  /**
   * Sleeps until the next poll is due, the network is back, or another tab has been admitted.
   * @param {number} seconds
   */
  async #sleep(seconds) {
    const token = this.#visit.get("token");
    /** @type {(event?: Event) => void} */
    let wake = () => {};
    const woken = new Promise((resolve) => (wake = resolve));
    const timer = setTimeout(wake, seconds * 1000);
    const unwatch = this.#visit.watch(() => token || !this.#visit.get("token") || wake());
    globalThis.addEventListener?.("online", wake);
    try {
      await this.#guard.race(woken);
    } finally {
      clearTimeout(timer);
      unwatch();
      globalThis.removeEventListener?.("online", wake);
    }
  }
}

/**
 * Returns the account that a login token names. The token is not checked, since the name serves
 * only to notice a change.
 * @param {string | null | undefined} bearer
 * @returns {string | null}
 */
function loginOf(bearer) {
  try {
    const { sub } = JSON.parse(atob(String(bearer).split(".")[1].replaceAll("-", "+").replaceAll("_", "/")));
    return typeof sub === "string" ? sub : null;
  } catch {
    return null;
  }
}

/** @type {Record<string, Reason>} What it means to a call if each of these entries of a Visit changes. */
const CHANGES = { left: "left", lapsed: "lapsed", ended: "ended", login: "account_changed", account: "account_changed" };

/** A Guard stops a call when one of its signals aborts, or when the visit that it began in is over. */
class Guard {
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

  /**
   * Asks the app who is logged in, and ties the call to that account.
   * @param {RoomOptions} options
   * @returns {Promise<string | null | undefined>} the login token
   */
  async checkLogin(options) {
    this.check();
    const bearer = await this.race(options.bearer?.()), login = loginOf(bearer);
    if (login) {
      this.#visit.logIn(login);
      this.expect("login", login);
    }
    this.check();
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

/**
 * A Visit is what one browser holds of one room. Its entries are stored under the room's URL:
 *
 *   ticket, token        as Seawall gave them, which is how every release has stored them
 *   login, account       whose they are, by the app's login token and by Seawall's word
 *   left, lapsed, ended  a random mark that changes each time that happens, to tell other calls and tabs
 */
class Visit {
  /** @type {Map<string, Visit>} */
  static #all = new Map();

  #base;
  /** @type {Map<string, string>} Holds what no storage would take. */
  #memory = new Map();
  /** @type {Set<() => void>} */
  #watchers = new Set();
  /** @type {Record<string, Promise<unknown>>} Each resolves when this tab's work of that kind has ended. */
  #turns = {};
  /** @type {Promise<unknown>} Resolves when the latest leave() has ended, in whatever way. */
  leaving = Promise.resolve();

  /** Returns the one Visit that all Rooms of this URL share. @param {URL} base */
  static at(base) {
    const visit = Visit.#all.get(base.href) ?? new Visit(base);
    Visit.#all.set(base.href, visit);
    return visit;
  }

  /** @param {URL} base */
  constructor(base) {
    this.#base = base;
    /** Whether the page is on Seawall's own origin, so that its requests carry Seawall's cookies. */
    this.isLocal = base.origin === globalThis.location?.origin;
    globalThis.addEventListener?.("storage", () => this.#notify());
  }

  /** @param {string} url @returns {boolean} whether the token may be sent there */
  serves(url) {
    return url.startsWith(`${this.#base.origin}/`);
  }

  /** @param {"poll" | "leave"} action @param {RequestInit} init @returns {Promise<Response>} */
  post(action, init) {
    const signal = AbortSignal.timeout?.(TIMEOUT_MS);
    return fetch(new URL(action, this.#base), { method: "POST", redirect: "error", signal, ...init });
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
    if (login) this.#set("login", login);
    if (account) this.#set("account", account);
    this.#set("token", answer.token);
    this.#set("ticket", ticket);
    this.#notify();
  }

  /**
   * Forgets what another account held. Its seat is not freed, since it may be in use on another
   * device. A token whose account is not known stays unclaimed until a poll has confirmed it.
   * @param {string} login
   */
  logIn(login) {
    const previous = this.get("login");
    if (previous === login || (!previous && this.get("token"))) return;
    if (previous) for (const name of ["token", "ticket", "account"]) this.#set(name, null);
    this.#set("login", login);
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
    if (sent && renewed && this.get("token") === sent) this.#set("token", renewed);
    return renewed || sent;
  }

  /** Notes that the session of a token has ended, unless another has taken its place. @param {string | null} token */
  end(token) {
    if (this.get("token") !== token) return;
    this.#mark("ended");
    this.#set("token", null);
    this.#notify();
  }

  /** @returns {Promise<void>} */
  leave() {
    this.#mark("left");
    this.#set("ticket", null);
    this.#notify();
    // A poll that is under way may yet bring a token. With one in hand there is nothing to wait
    // for, and the page may be about to close.
    const release = () => this.release(this.get("token"));
    const done = this.get("token") ? release() : this.exclusively("poll", release);
    this.leaving = done.catch(() => {});
    return done;
  }

  /**
   * Frees a seat, and holds its token until Seawall has confirmed that. On Seawall's own origin
   * the cookies may hold a seat or a place too, so it is asked even without a token.
   * @param {string | null} token
   * @returns {Promise<void>}
   */
  async release(token) {
    if (token || this.isLocal) {
      if (!this.get("token")) this.#set("token", token);
      const response = await this.post("leave", { headers: { "Seawall-Token": token ?? "" }, keepalive: true }).catch((cause) => {
        throw new RoomError("unavailable", { cause });
      });
      const reason = response.headers.get("Seawall-Reason");
      const holdsNothing = reason?.startsWith("token_") || reason === "not_found";
      if (response.status !== 204 && !holdsNothing) throw new RoomError("unavailable", { cause: response });
    }
    if (this.get("token") !== token || this.get("ticket")) return; // the visit has moved on
    for (const name of ["token", "login", "account"]) this.#set(name, null);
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
    this.#set(name, Math.random().toString(36).slice(2));
  }

  /** @param {string} name @returns {string | null} */
  get(name) {
    const read = (/** @type {Storage} */ storage) => storage.getItem(this.#base + name);
    return this.#memory.get(name) ?? withStorage("sessionStorage", read) ?? withStorage("localStorage", read) ?? null;
  }

  /**
   * Keeps an entry in the most lasting place that takes it, and in no other.
   * @param {string} name
   * @param {string | null | undefined} value
   */
  #set(name, value) {
    const key = this.#base + name;
    let kept = !value;
    for (const area of /** @type {const} */ (["localStorage", "sessionStorage"])) {
      if (value && !kept && withStorage(area, (storage) => (storage.setItem(key, value), true))) kept = true;
      else withStorage(area, (storage) => storage.removeItem(key));
    }
    if (value && !kept) this.#memory.set(name, value);
    else this.#memory.delete(name);
  }
}

/**
 * Uses a storage, which may be missing, forbidden or full.
 * @template T
 * @param {"localStorage" | "sessionStorage"} area
 * @param {(storage: Storage) => T} use
 * @returns {T | undefined} nothing, if that failed
 */
function withStorage(area, use) {
  try {
    return use(globalThis[area]);
  } catch {
    return undefined;
  }
}
