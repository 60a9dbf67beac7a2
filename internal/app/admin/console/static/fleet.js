// Follows what concerns every view: the faults, the workloads, the buffers, the traffic and the time.
import { Feed } from "./feed.js";
import { Timeline } from "./timeline.js";

/** @import { Status } from "../types.js" */

// Behind a load balancer, each reading may come from another replica.
const MAX_REPLICAS = 50;

export class Fleet {
  /** @type {Timeline<Status>} */
  timeline = new Timeline();
  /** @type {Map<string, Timeline<Status>>} each replica's own readings, since their counters cannot be compared */
  replicas = new Map();
  #closing = new AbortController();

  /** @param {(feed: Feed<any>) => void} onNews */
  constructor(onNews) {
    /** @type {Feed<Status>} */
    this.status = new Feed("status?rooms=false", 1000, this.#closing.signal, (feed) => {
      this.#note();
      onNews(feed);
    });
  }

  #note() {
    const { value, at, failure } = this.status;
    if (failure || !value) {
      for (const timeline of [this.timeline, ...this.replicas.values()]) timeline.add(Date.now(), undefined);
      return;
    }
    if (this.replicas.size > MAX_REPLICAS) this.replicas.clear();
    const own = this.replicas.get(value.replica) ?? new Timeline();
    this.replicas.set(value.replica, own);
    own.add(at, value);
    this.timeline.add(at, value);
  }

  /** Returns the time on Seawall's clock, since that of the user's device may be wrong. */
  now() {
    const { value, at } = this.status;
    return Date.now() + (value ? Date.parse(value.time) - at : 0);
  }

  close() {
    this.#closing.abort();
  }
}
