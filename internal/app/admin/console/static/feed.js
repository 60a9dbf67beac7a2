// Reads one resource again and again, and knows how old its last reading is.
import { asFailure, call } from "./api.js";

/** @import { Failure } from "./api.js" */

// A reading is old once its successor is this late.
const GRACE_MS = 5000;

/** @template T */
export class Feed {
  /** @type {T | undefined} the last reading, which stays after a failure */
  value;
  /** When that reading was asked for. It is Date's time, which goes on while a laptop sleeps. */
  at = 0;
  /** @type {Failure | undefined} why the last attempt failed */
  failure;

  #path;
  #everyMs;
  #signal;
  #onNews;
  #round = new AbortController();

  /** @param {string} path @param {number} everyMs @param {AbortSignal} signal ends it @param {(feed: Feed<T>) => void} onNews */
  constructor(path, everyMs, signal, onNews) {
    this.#path = path;
    this.#everyMs = everyMs;
    this.#signal = signal;
    this.#onNews = onNews;
    this.refresh();
  }

  get ageSeconds() {
    return Math.max(Date.now() - this.at, 0) / 1000;
  }

  get live() {
    return this.value !== undefined && !this.failure && Date.now() - this.at < this.#everyMs + GRACE_MS;
  }

  /** Whether the first attempt is still under way. */
  get loading() {
    return this.value === undefined && !this.failure;
  }

  /** Follows another resource, and forgets the last reading. @param {string} path */
  moveTo(path) {
    this.#path = path;
    this.value = this.failure = undefined;
    this.#onNews(this);
    this.refresh();
  }

  /** Reads now. A reading that is under way is dropped, since it may be from before a change. */
  async refresh() {
    this.#round.abort();
    this.#round = new AbortController();
    const signal = AbortSignal.any([this.#signal, this.#round.signal]), asked = Date.now();
    if (signal.aborted) return;
    try {
      const value = await call(this.#path, { signal });
      if (signal.aborted) return;
      [this.value, this.at, this.failure] = [value, asked, undefined];
    } catch (error) {
      if (signal.aborted) return;
      this.failure = asFailure(error);
    }
    setTimeout(() => signal.aborted || this.refresh(), this.failure ? Math.min(this.#everyMs, 2000) : this.#everyMs);
    this.#onNews(this);
  }
}
