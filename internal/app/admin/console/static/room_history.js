// The tab that lists who changed a room, the latest change first.
import { roomPath } from "./api.js";
import { html, render } from "./dom.js";
import { exactMoment, moment, number } from "./format.js";
import { card, hint, notice } from "./parts.js";

/** @import { HistoryEntry } from "../types.js" */
/** @import { Feed } from "./feed.js" */
/** @import { OpenRoom, Tab } from "./room.js" */

/** @type {Record<string, string>} */
const ACTIONS = {
  create: "created the room", update: "redefined the room", delete: "deleted the room", reset: "reset the room",
  pause: "paused the room", resume: "resumed the room", close: "closed the room", "sold-out": "marked the room as sold out",
  drain: "stopped new joins", off: "turned the room off", observe: "set the room to only observe", open: "began an emergency admission",
  set: "changed a setting", clear: "changed settings back", revoke: "removed a visitor",
};
/** @type {Record<string, string>} */
const LABELS = { opens_at: "opening time", closes_at: "closing time", message_in: "translations" };
/** @type {Record<string, string>} */
const PERIODS = { s: "a second", m: "a minute", h: "an hour", d: "a day" };

/** @param {OpenRoom} open @returns {Tab} */
export function history({ page, name }) {
  /** @type {Feed<HistoryEntry[]>} */
  const feed = page.follow(roomPath(name, "history"), 3000);
  const state = html("div", { class: "stack tight" }), list = html("ol", { id: "history", class: "history" });
  /** @type {HistoryEntry[] | undefined} */
  let painted;

  function paint() {
    render(state,
      feed.failure && notice("failure", "bad", feed.value ? "Later changes may be missing." : "The history cannot be read.", feed.failure.message),
      feed.loading && hint("Loading the history…"), feed.value?.length === 0 && hint("Nobody has changed this room yet."));
    if (feed.value !== painted) render(list, ...(feed.value ?? []).map(entry).reverse());
    painted = feed.value;
  }
  return { paint, element: card("History", state, list) };
}

/** @param {HistoryEntry} entry */
const entry = ({ at, by, action, values }) => html("li", { "data-key": `${at} ${action}`, "data-action": action },
  html("time", { class: "soft", datetime: at }, exactMoment(at)),
  html("div", {},
    html("p", {}, html("strong", {}, by), ` ${ACTIONS[action] ?? action}`),
    ...Object.entries(values ?? {}).map(([key, value]) => html("p", { class: "soft" }, `${LABELS[key] ?? key}: `, html("bdi", {}, words(key, value))))));

/** @param {string} key @param {unknown} value @returns {string} */
function words(key, value) {
  if (typeof value === "number") return number(value);
  if (Array.isArray(value)) return value.map((each) => LABELS[each] ?? each).join(", ");
  if (value && typeof value === "object") return Object.entries(value).map(([tag, text]) => `${tag}: ${text}`).join("; ");
  const text = String(value);
  if (key === "rate") return text.replace(/\/([smhd])$/, (_, period) => ` ${PERIODS[period]}`);
  return key.endsWith("_at") && !Number.isNaN(Date.parse(text)) ? moment(text) : text;
}
