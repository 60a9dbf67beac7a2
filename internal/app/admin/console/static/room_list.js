// The view that lists the rooms. They stay in the order of their names, so no row moves under a finger.
import { html, render } from "./dom.js";
import { count, moment, number } from "./format.js";
import { feedOldness, roomLink } from "./page.js";
import { badge, hint, notice, title } from "./parts.js";
import { inLine, modeLabel, roomOldness, wait } from "./room_state.js";

/** @import { DeletedRoom, Room } from "../types.js" */
/** @import { Feed } from "./feed.js" */
/** @import { Page, View } from "./page.js" */

const PAGE_ROWS = 50;
/** The search outlasts a visit to a room. */
const filter = { text: "", busyOnly: false };

/** Leaves only letters and digits, so that "Summer Tour" finds summer-tour. @param {string} text */
const plain = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

/** @param {Page} page @returns {View} */
export function roomList(page) {
  /** @type {Feed<Room[]>} */
  const rooms = page.follow("rooms", 2000);
  /** @type {Feed<DeletedRoom[]> | undefined} */
  const deleted = page.may("viewer") ? page.follow("rooms?deleted=true", 30_000) : undefined;
  let shown = PAGE_ROWS;

  const search = html("input", { id: "search", type: "search", "aria-label": "Search rooms", placeholder: "Search rooms", autocomplete: "off", value: filter.text, oninput: narrow });
  const busyOnly = html("input", { id: "busy-only", type: "checkbox", checked: filter.busyOnly, onchange: narrow });
  const faults = html("div", { class: "stack tight" }), summary = html("p", { id: "room-count", class: "soft small" });
  const list = html("ul", { id: "rooms", class: "card rooms" });
  const more = html("button", { id: "more-rooms", type: "button", hidden: true, onclick: showMore }, "Show more");
  const goneList = html("ul", { class: "history" });
  const gone = html("details", { id: "deleted-rooms", hidden: true }, html("summary", {}, "Deleted rooms"), hint("Their history and report are kept for 30 days."), goneList);

  function narrow() {
    Object.assign(filter, { text: search.value, busyOnly: busyOnly.checked });
    shown = PAGE_ROWS;
    paint();
  }

  function showMore() {
    const first = shown;
    shown += PAGE_ROWS;
    paint();
    list.children[first]?.querySelector("a")?.focus();
  }

  function paint() {
    const all = rooms.value ?? [], sought = plain(filter.text);
    const found = all.filter((room) => plain(room.room + (room.title ?? "")).includes(sought) && !(filter.busyOnly && room.idle));
    const unrouted = all.filter((room) => room.unrouted).map((room) => room.room);
    render(faults,
      rooms.failure?.status ? notice("failure", "bad", "The rooms cannot be listed.", rooms.failure.message) : undefined,
      unrouted.length > 0 && notice("unrouted", "bad", `${count(unrouted.length, "room")} ${unrouted.length === 1 ? "guards" : "guard"} nothing.`,
        `No route leads to ${unrouted.slice(0, 5).join(", ")}${unrouted.length > 5 ? " and others" : ""}.`));
    render(summary, !rooms.value ? rooms.loading && "Loading the rooms…" : all.length === 0 ? "There are no rooms yet."
      : (found.length < all.length ? `${number(found.length)} of ` : "") + count(all.length, "room") + (found.length > shown ? `; the first ${number(shown)} are shown` : ""));
    render(list, ...found.slice(0, shown).map(row));
    more.hidden = found.length <= shown;

    const goneFound = (deleted?.value ?? []).filter((room) => plain(room.room).includes(sought));
    gone.hidden = goneFound.length === 0;
    render(goneList, ...goneFound.slice(0, PAGE_ROWS).map(({ room, deleted_at }) => html("li", { "data-key": room },
      html("a", { id: `deleted-${room}`, href: roomLink(room, "report") }, room), html("span", { class: "soft" }, `Deleted on ${moment(deleted_at)}`))),
      goneFound.length > PAGE_ROWS && html("li", {}, `Search to find the other ${number(goneFound.length - PAGE_ROWS)}.`));
  }

  /** @param {Room} room */
  function row(room) {
    const old = Boolean(roomOldness(room, rooms));
    /** @param {string} label @param {string} value @param {string | false} [note] */
    const cell = (label, value, note) => html("div", { class: old && "old" },
      html("span", { class: "label" }, old && !room.unknown && value !== "Unknown" ? `${label} (old)` : label),
      html("span", { class: "value" }, room.unknown ? "Unknown" : value),
      note && html("span", { class: "label" }, note));
    const { capacity, rate, opens_at, closes_at } = room.overrides;
    return html("li", { id: `row-${room.room}` },
      html("div", { class: "heading" },
        html("a", { id: `open-${room.room}`, href: roomLink(room.room) }, room.title ?? room.room), badge(...modeLabel(room, old)),
        Boolean(capacity || rate || opens_at || closes_at) && badge("Changed"), room.unrouted && badge("Guards nothing", "bad")),
      cell("In line", number(inLine(room))),
      cell("Inside", number(room.inside) + (room.seats === undefined ? "" : ` of ${number(room.seats)}`), room.held > 0 && `${number(room.held)} more held`),
      cell("Wait", old ? "Unknown" : wait(room, page.fleet.now())));
  }

  return {
    name: "Rooms", paint,
    // An idle room looks old for the moment in which it is read again. Its row says so, which is enough.
    oldness: () => feedOldness(rooms) ?? rooms.value?.map((room) => room.idle && room.reachable ? undefined : roomOldness(room, rooms)).find(Boolean),
    element: html("div", { class: "stack" },
      html("div", { class: "heading spread" }, title("Rooms"), page.may("owner") && html("a", { id: "new-room", class: "button solid", href: "#/new" }, "New room")),
      html("div", { class: "buttons", role: "search" }, search, html("label", { class: "check" }, busyOnly, "Only with visitors")),
      faults, summary, list, html("div", {}, more), gone),
  };
}
