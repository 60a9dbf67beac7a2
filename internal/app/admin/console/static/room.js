// The view of one room: its heading, and one of its tabs.
import { call, roomPath } from "./api.js";
import { change } from "./change.js";
import { html, render } from "./dom.js";
import { feedOldness, roomLink } from "./page.js";
import { badge, navLink, notice, title } from "./parts.js";
import { history } from "./room_history.js";
import { overview } from "./room_overview.js";
import { preview } from "./room_preview.js";
import { report } from "./room_report.js";
import { modeLabel, roomOldness } from "./room_state.js";
import { visitor } from "./room_visitor.js";

/** @import { Room } from "../types.js" */
/** @import { Feed } from "./feed.js" */
/** @import { Page, View } from "./page.js" */

/**
 * @typedef {object} OpenRoom is what a tab gets.
 * @property {Page} page
 * @property {string} name
 * @property {Feed<Room>} feed
 * @property {(action: string, body: object, describe: (room: Room) => string) => Promise<boolean>} steer resolves to whether the change was saved
 */
/** @typedef {{element: HTMLElement, paint?: () => void}} Tab */

/** @type {{key: string, label: string, open: (room: OpenRoom) => Tab, needsToken?: boolean}[]} the tabs that need a token outlive their room */
const TABS = [
  { key: "", label: "Overview", open: overview },
  { key: "visitor", label: "Visitor", open: visitor },
  { key: "page", label: "Page", open: preview },
  { key: "history", label: "History", open: history, needsToken: true },
  { key: "report", label: "Report", open: report, needsToken: true },
];

/** @param {Page} page @param {string} name @param {string} tabKey @returns {View} */
export function room(page, name, tabKey) {
  /** @type {Feed<Room>} */
  const feed = page.follow(roomPath(name), 1000);
  /** @type {OpenRoom["steer"]} */
  const steer = async (action, body, describe) => {
    const answer = await change(() => call(roomPath(name, action), { method: "POST", body }), describe);
    await feed.refresh();
    return answer !== undefined;
  };
  const chosen = TABS.find(({ key }) => key === tabKey) ?? TABS[0];
  const tab = chosen.needsToken && !page.may("viewer")
    ? { element: html("p", { class: "card" }, `Sign in to see the ${chosen.key}.`) } : chosen.open({ page, name, feed, steer });
  const heading = title(name), mode = html("span"), faults = html("div", { class: "stack tight" }), body = html("div", { id: `tab-body-${chosen.key || "overview"}` }, tab.element);

  const isGone = () => feed.failure?.status === 404;
  const oldness = () => isGone() ? undefined : feed.value ? roomOldness(feed.value, feed) : feedOldness(feed);

  function paint() {
    const status = isGone() ? undefined : feed.value;
    render(heading, status?.title ?? name);
    render(mode, status && badge(...modeLabel(status, Boolean(oldness())), "mode"));
    render(faults,
      isGone() ? notice("gone", "warn", "There is no such room now.", "If it was deleted, its history and report are kept for 30 days.")
        : Boolean(feed.failure?.status) && notice("failure", "bad", "The room cannot be read.", feed.failure?.message),
      status?.unrouted && notice("unrouted", "bad", "This room guards nothing.",
        "No route leads to it, so visitors do not queue here. Check its name against the event's web address."));
    body.hidden = !status && !chosen.needsToken;
    if (!body.hidden) tab.paint?.();
  }

  return {
    name, paint, oldness,
    element: html("div", { class: "stack", id: "room", "data-room": name },
      html("div", { class: "heading" }, heading, mode),
      html("nav", { "aria-label": "This room" }, ...TABS.map(({ key, label }) => navLink(label, roomLink(name, key), key === chosen.key, `tab-${key || "overview"}`))),
      faults, body),
  };
}
