// The tab on which a room is watched and steered.
import { chart, charts } from "./chart.js";
import { html, render } from "./dom.js";
import { clock, count, duration, moment, number, pace, percent, rate, sentence } from "./format.js";
import { card, figure, figures, hint, notice, table } from "./parts.js";
import { modeControls, ownerControls } from "./room_controls.js";
import { settings } from "./room_settings.js";
import { inLine, roomOldness, wait, why } from "./room_state.js";
import { Timeline } from "./timeline.js";

/** @import { Room } from "../types.js" */
/** @import { OpenRoom, Tab } from "./room.js" */

/** @type {{name: string, timeline: Timeline<Room>} | undefined} the charts of the last room outlast a visit to another tab */
let watched;

/** @param {OpenRoom} open @returns {Tab} */
export function overview(open) {
  const { page, name, feed } = open;
  if (watched?.name !== name) watched = { name, timeline: new Timeline() };
  const { timeline } = watched;
  const explanation = html("p", { id: "why", class: "lead" });
  const [faults, numbers, details] = [0, 1, 2].map(() => html("div", { class: "stack" }));
  const modes = page.may("steward") ? modeControls(open) : undefined, values = settings(open), owner = page.may("owner") ? ownerControls(open) : undefined;

  function paint() {
    const room = feed.value;
    if (!room) return;
    const old = Boolean(roomOldness(room, feed)), now = page.fleet.now();
    if (old) timeline.add(feed.at, undefined);
    else timeline.add(feed.at - 1000 * (room.age_seconds ?? 0), room);

    render(explanation, room.unknown ? "Nothing is known of this room until its line can be read."
      : old && room.limited_by !== "redis" ? "What the room is doing now is not known." : why(room, now));
    render(faults, ...warnings(room));
    render(numbers, keyFigures(room, old, now));
    render(details, lanes(room, old, now), recent(timeline, room), !room.unknown && hint(facts(room)));
    for (const part of [modes, values, owner]) part?.paint?.();
  }

  return {
    paint,
    element: html("div", { class: "stack" },
      html("div", { class: "card stack" }, modes?.element, explanation), faults, numbers, values.element, details, owner?.element),
  };
}

/** @param {Room} room */
const warnings = (room) => [
  room.emergency && notice("emergency", "warn", `Emergency admission at ${rate(room.emergency.rate)}, until ${clock(room.emergency.until)}.`),
  room.presumed > 0 && notice("presumed", "warn", `${count(room.presumed, "seat")} of those inside may be empty.`, "They are kept for sessions whose record was lost."),
  room.unsaved && notice("unsaved", "warn", "This line is not saved.", sentence(room.unsaved)),
];

/** @param {Room} room @param {boolean} old @param {number} now */
function keyFigures(room, old, now) {
  /** @param {string} id @param {string} label @param {string} value @param {string | false} [note] */
  const known = (id, label, value, note) => room.unknown ? figure(id, label, undefined, { old }) : figure(id, label, value, { note, old });
  const reduced = room.seats !== undefined && room.seats !== room.own_capacity;
  return figures(
    known("waiting", "In line", number(inLine(room)), room.waiting > 0 && room.oldest_wait_seconds > 0 && `The first for ${duration(room.oldest_wait_seconds)}`),
    old ? figure("wait", "Wait", undefined, { old }) : known("wait", "Wait", wait(room, now), "For a newcomer"),
    known("inside", "Inside", number(room.inside)),
    known("held", "Seats held", number(room.held), "Called, and yet to come"),
    known("seats", "Seats", room.seats === undefined ? "No limit" : number(room.seats),
      reduced && (room.own_capacity ? `Cut from ${number(room.own_capacity)} by pods or a guard` : "What the pods can carry")),
    known("admitted", "Admitted", number(room.admitted), "In all sales"));
}

/** @param {Room} room @param {boolean} old @param {number} now */
const lanes = (room, old, now) => room.lanes?.length && !room.unknown ? card(old ? "Lanes (old)" : "Lanes",
  table("lanes", "Lanes", ["Lane", "In line", "Wait", "Joined", "Admitted", "Share", "Codes", "Opening"], room.lanes.map((lane) => ({
    key: lane.name,
    cells: [
      lane.name, number(lane.waiting), old ? "Unknown" : wait(room, now, lane), number(lane.joined), number(lane.admitted), percent(lane.share),
      number(lane.codes), lane.opens_at ? moment(lane.opens_at) : "With the room",
    ],
  })))) : undefined;

/** @param {Timeline<Room>} timeline @param {Room} room */
const recent = (timeline, room) => html("section", { class: "stack tight", "data-key": "recent" },
  html("h2", {}, "The last two minutes"),
  hint("The charts fill while this page is open. A gap is a time without live figures."),
  charts(
    chart("chart-line", "In line", { "In line": timeline.level(inLine), "Called, without a seat": timeline.level((r) => r.standing) }),
    chart("chart-seats", "Seats", {
      Inside: timeline.level((r) => r.inside), Held: timeline.level((r) => r.held), Seats: room.seats !== undefined && timeline.level((r) => r.seats),
    }),
    chart("chart-flow", "Visitors a minute", { Joined: timeline.growth((r) => 60 * r.joined), Admitted: timeline.growth((r) => 60 * r.admitted) })));

/** @param {Room} room */
const facts = (room) => [
  room.rate > 0 && room.rate < 0.999 * room.own_rate && `A guard holds the rate to ${pace(room.rate)}.`,
  room.admitted > 0 && room.no_show_share >= 0.005 && `About ${percent(Math.round(100 * room.no_show_share) / 100)} of those who are called do not come.`,
  room.title && `Its name in commands and metrics is ${room.room}.`,
  room.replicas > 0 && `The room runs on ${count(room.replicas, "replica")}.`,
  room.template && room.created_at && `It was created from the template ${room.template} by ${room.created_by} on ${moment(room.created_at)}.`,
].filter(Boolean).join(" ");
