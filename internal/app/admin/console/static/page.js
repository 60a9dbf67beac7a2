// What a view gets from the console, and what it gives back.
import { Feed } from "./feed.js";

/** @import { Admin, Role } from "../types.js" */
/** @import { Fleet } from "./fleet.js" */

/** @typedef {{why: string, seconds?: number}} Oldness says why figures are not live, and their age if there are any. */

/**
 * @typedef {object} View
 * @property {string} name for the browser's tab
 * @property {HTMLElement} element
 * @property {() => void} [paint] is called each second, and after each reading
 * @property {() => Oldness | undefined} [oldness]
 */

const ROLES = ["viewer", "steward", "owner"];

/** A Page lasts as long as its view is shown. */
export class Page {
  #closing = new AbortController();
  #onNews;

  /** @param {Admin} admin @param {Fleet} fleet @param {(feed: Feed<any>) => void} onNews */
  constructor(admin, fleet, onNews) {
    this.admin = admin;
    this.fleet = fleet;
    this.#onNews = onNews;
  }

  /** Whether the user's role includes this one. @param {Role} role */
  may(role) {
    return !this.admin.anonymous && ROLES.indexOf(this.admin.role) >= ROLES.indexOf(role);
  }

  /** @template T @param {string} path @param {number} everyMs @returns {Feed<T>} */
  follow(path, everyMs) {
    return new Feed(path, everyMs, this.#closing.signal, this.#onNews);
  }

  /** Opens another view, unless the user has left this one already. @param {string} hash */
  goTo(hash) {
    if (!this.#closing.signal.aborted) location.hash = hash;
  }

  close() {
    this.#closing.abort();
  }
}

/** @param {Feed<any>} feed @returns {Oldness | undefined} */
export function feedOldness(feed) {
  if (feed.live || feed.loading) return undefined;
  const why = !feed.failure ? "Seawall is slow to answer." : feed.failure.status ? "Seawall cannot read the figures." : feed.failure.message;
  return { why, seconds: feed.value === undefined ? undefined : feed.ageSeconds };
}

/** @param {string} room @param {string} [tab] */
export const roomLink = (room, tab) => `#/rooms/${encodeURIComponent(room)}${tab ? `/${tab}` : ""}`;
