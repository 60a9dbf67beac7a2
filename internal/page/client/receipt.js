import { RoomError } from "./error.js";
import { SHOW_REDIRECTS, override, settingsOf } from "./http.js";
/** @import { Guard } from "./guard.js" */
/** @import { FetchOptions, Receipt } from "./types.js" */

const RECEIPTS = "/.seawall/receipts/";
export const FINISHED_STATES = ["done", "failed", "in_doubt"];
/** This is how long a call waits, unless Prefer says otherwise. A receipt that no drain reads never finishes. */
const DEFAULT_WAIT_SECONDS = 600;
/** A receipt that has been unknown from the start is given up after this long, since there may be no Redis at all. */
const UNTRACKED_SECONDS = 2;
const LOOKUP_TIMEOUT_MS = 20_000;
/** A response that fails this often, while its receipt can be read, is one that the page may not read. */
const MAX_FAILED_READS = 4;
/** These headers of a write are about its body or its handling. Any other may be its credential. */
const WRITE_ONLY_HEADER = /^(content-|if-|(idempotency-key|prefer|range)$)/;

/**
 * Reports whether a response is the buffer's own 202. A 202 that the origin sent through
 * the buffer has Seawall-State too, but does not lead to a receipt.
 * @param {Response} response
 */
export function isStored({ status, headers }) {
  return status === 202 && headers.has("Seawall-State") && Boolean(headers.get("Location")?.startsWith(RECEIPTS));
}

/** Reports whether a refusal speaks of a write that the buffer has stored. @param {Response} refusal */
export function isAboutReceipt({ headers, url }) {
  return headers.has("Seawall-State") || url.includes(RECEIPTS);
}

/** @param {Request} write @returns {number} for how many seconds the app wants to wait for the origin's answer (RFC 7240) */
function preferredWait(write) {
  const prefer = write.headers.get("Prefer") ?? "", wait = /(?:^|,)\s*wait\s*=\s*"?(\d+)/i.exec(prefer);
  if (wait) return Number(wait[1]);
  return /(?:^|,)\s*respond-async\b/i.test(prefer) ? 0 : DEFAULT_WAIT_SECONDS;
}

/**
 * A Delivery follows the receipt of one stored write, and sends nothing but reads.
 *
 * It polls the receipt, and asks for the response only once the write has finished. A poll then
 * needs no preflight, and a response that CORS hides can be told from a network that is down.
 */
export class Delivery {
  /** Whether the write is known to have left the buffer. */
  finished = false;
  #write;
  #stored;
  #guard;
  #onReceipt;
  #url;
  /** @type {Receipt["state"] | undefined} What the app was last told. */
  #told;
  #failedReads = 0;
  /** What the latest answer has asked for in Retry-After, in seconds. */
  #retryAfter = 0;

  /** @param {Request} write @param {Response} stored its 202 @param {Guard} guard @param {FetchOptions["onReceipt"]} onReceipt */
  constructor(write, stored, guard, onReceipt) {
    this.#write = write;
    this.#stored = stored;
    this.#guard = guard;
    this.#onReceipt = onReceipt;
    this.#url = new URL(stored.headers.get("Location") ?? "", stored.url).href;
  }

  /**
   * @param {string | null} token the one that the write was sent with
   * @param {number} sentAt
   * @returns {Promise<Response>} the origin's response, or a refusal to give it, or else the 202 once waiting is of no use
   */
  async follow(token, sentAt) {
    const began = Date.now(), deadline = sentAt + preferredWait(this.#write) * 1000;
    this.#tell(/** @type {Receipt["state"]} */ (this.#stored.headers.get("Seawall-State")));
    for (let tracked = false; Date.now() < deadline; ) {
      // The pause grows with the wait, and its random part spreads a crowd out.
      const waited = (Date.now() - began) / 1000, pause = Math.min(0.25 + waited / 4 + this.#failedReads, 8);
      await this.#guard.sleep(Math.min(Math.max(pause, this.#retryAfter) * (1 + Math.random() / 4), (deadline - Date.now()) / 1000));
      const state = await this.#lookUp();
      this.#tell(state);
      const response = FINISHED_STATES.includes(state) && (await this.#read(token));
      if (response) return response;
      tracked ||= state !== "unknown" && state !== "reconnecting";
      if (state === "unknown" && !tracked && Date.now() - began >= UNTRACKED_SECONDS * 1000) break;
    }
    // The 202 of a repeat says that the write has finished. Any other would now say what is no longer true.
    if (this.finished && this.#stored.headers.get("Seawall-State") === "queued") throw new RoomError("unavailable");
    return this.#stored;
  }

  /** @returns {Promise<Receipt["state"]>} */
  async #lookUp() {
    const response = await this.#get(this.#url, { signal: AbortSignal.timeout?.(LOOKUP_TIMEOUT_MS) });
    if (response?.status === 404) return "unknown";
    const body = await this.#guard.race(response?.json().catch(() => null));
    return body?.state ?? "reconnecting";
  }

  /**
   * Asks for the origin's response, with the write's own credentials.
   * @param {string | null} token
   * @returns {Promise<Response | undefined>} nothing, if it is worth asking again
   */
  async #read(token) {
    const write = this.#write, headers = new Headers([...write.headers].filter(([name]) => !WRITE_ONLY_HEADER.test(name)));
    if (token || !headers.has("Seawall-Token")) headers.set("Seawall-Token", token ?? "");
    if (write.redirect === "follow") headers.set("Content-Language", SHOW_REDIRECTS);
    const response = await this.#get(`${this.#url}/response`, { headers });
    if (!response) {
      if (++this.#failedReads >= MAX_FAILED_READS) throw new RoomError("unavailable");
      return;
    }
    const hidden = response.type === "opaqueredirect";
    if (hidden && write.redirect === "error") throw new TypeError("Seawall: the origin has answered with a redirect");
    const { status } = response, refused = response.headers.has("Seawall-Reason");
    if (hidden || (!refused && FINISHED_STATES.includes(response.headers.get("Seawall-State") ?? ""))) {
      // A relative Location starts from the write's URL.
      return override(response, { url: this.#stored.url, redirected: this.#stored.redirected });
    }
    if (response.headers.get("Seawall-Reason") === "write_in_doubt") return response;
    if (status === 202 || status === 408 || status === 429 || status >= 500) return;
    if (refused) return response;
    throw new RoomError("unavailable", { cause: response }); // a gateway's answer must not pass for the origin's
  }

  /**
   * Sends a GET that follows no redirect, so that no credential can leave the origin.
   * @param {string} url
   * @param {RequestInit} init
   * @returns {Promise<Response | undefined>} nothing, if the network fails or stalls
   */
  async #get(url, init) {
    const stalled = new Promise((resolve) => AbortSignal.timeout?.(LOOKUP_TIMEOUT_MS).addEventListener("abort", () => resolve(undefined)));
    const request = fetch(url, { ...settingsOf(this.#write), cache: "no-store", keepalive: false, redirect: "manual", ...init });
    const response = await this.#guard.race(Promise.race([request.catch(() => undefined), stalled]));
    this.#retryAfter = Number(response?.headers.get("Retry-After")) || 0;
    return response;
  }

  /** A fault in the app's display must not cost it the answer. @param {Receipt["state"]} state */
  #tell(state) {
    this.finished ||= FINISHED_STATES.includes(state);
    if (state === this.#told) return;
    this.#told = state;
    try {
      this.#onReceipt?.({ receipt: this.#url.split(RECEIPTS)[1], url: this.#url, state });
    } catch (error) {
      console.error(error);
    }
  }
}
