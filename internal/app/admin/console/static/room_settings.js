// A room's capacity, rate, times and message. Each shows its present value beside a field for a
// new one, and no refresh touches a field.
import { html, render } from "./dom.js";
import { moment, number, rate, zone } from "./format.js";
import { badge, button, card, countInput, form, hint, periodSelect } from "./parts.js";
import { ask } from "./question.js";
import { secondsUntil } from "./room_state.js";

/** @import { Room, Settings } from "../types.js" */
/** @import { OpenRoom, Tab } from "./room.js" */

/**
 * @typedef {object} Setting
 * @property {keyof Settings} key as the API names it
 * @property {string} label
 * @property {string} help
 * @property {HTMLInputElement} input
 * @property {HTMLElement} [beside] a further control
 * @property {() => string | number} typed returns the new value for the API
 * @property {(room: Room) => any} present
 * @property {(value: any) => string} words
 * @property {(value: any) => Promise<boolean>} [agreed] asks before a value that has a lasting effect
 */

/** @param {OpenRoom} open @returns {Tab} */
export function settings(open) {
  const { page, name, feed } = open;
  const capacity = countInput({ id: "capacity", required: true }), rateCount = countInput({ id: "rate", required: true }), period = periodSelect("rate-period");
  const [opens, closes] = ["opens-at", "closes-at"].map((id) => html("input", { id, type: "datetime-local", required: true }));
  /** @param {string | undefined} time */
  const isAhead = (time) => secondsUntil(time, page.fleet.now()) > 0;

  /** @type {Setting[]} */
  const all = [
    {
      key: "capacity", label: "Capacity", help: "How many may be inside at once. Lowering it sends nobody out.", input: capacity,
      typed: () => capacity.valueAsNumber, present: (room) => room.own_capacity, words: (value) => value ? number(value) : "no limit",
    },
    {
      key: "rate", label: "Rate", help: "How fast visitors are admitted.", input: rateCount, beside: period,
      typed: () => `${rateCount.valueAsNumber}/${period.value}`, present: (room) => room.own_rate, words: (value) => value ? rate(value) : "no limit",
    },
    {
      key: "opens_at", label: "Opening time", help: `The time zone is ${zone}.`, input: opens,
      typed: () => new Date(opens.value).toISOString(), present: (room) => room.opens_at, words: (value) => value ? moment(value) : "none",
      agreed: async (value) => isAhead(value) || !isAhead(feed.value?.opens_at) ||
        ask(`Open ${name} now?`, "With this change the room opens at once. Those who are admitted cannot be called back.", "Open the room now"),
    },
    {
      key: "closes_at", label: "Closing time", help: `The time zone is ${zone}.`, input: closes,
      typed: () => new Date(closes.value).toISOString(), present: (room) => room.closes_at, words: (value) => value ? moment(value) : "none",
      agreed: async (value) => !value || isAhead(value) ||
        ask(`Close ${name} now?`, "That time has passed, so everyone in line is told at once that the room is closed.", "Close the room now"),
    },
  ];
  const rows = [...all.map((setting) => row(open, setting)), message(open)];
  return { element: card("Settings", ...rows.map(({ element }) => element)), paint: () => rows.forEach(({ paint }) => paint?.()) };
}

/** @param {OpenRoom} open @param {Setting} setting @returns {Tab} */
function row({ page, name, feed, steer }, { key, label, help, input, beside, typed, present, words, agreed }) {
  const id = input.id, noun = label.toLowerCase();
  /** @param {Room} room */
  const describe = (room) => `The ${noun} of ${name} is now ${words(present(room))}.`;

  async function save() {
    const text = input.value, value = typed();
    if (agreed && !await agreed(value)) return;
    if (await steer("set", { [key]: value }, describe) && input.value === text) input.value = "";
  }

  async function restore() {
    if (agreed && !await agreed(feed.value?.configured[key])) return;
    await steer("clear", { settings: [key] }, describe);
  }

  const value = html("p", { class: "heading" }), was = html("span", { id: `${id}-configured`, class: "soft small" });
  const back = button({ id: `${id}-restore`, class: "plain", "aria-label": `Change back the ${noun}` }, "Change back", restore);
  const changed = html("p", { hidden: true }, was, " ", page.may("steward") && back);
  input.setAttribute("aria-label", `New ${noun}`);
  input.placeholder = `New ${noun}`;

  function paint() {
    const room = feed.value;
    if (!room) return;
    const overridden = !room.unknown && Boolean(room.overrides[key]), text = room.unknown ? "unknown" : words(present(room));
    render(value, html("span", { id: `${id}-now`, class: "now" }, text[0].toUpperCase() + text.slice(1)), overridden && badge("Changed", "warn", `${id}-changed`));
    render(was, `The configured ${noun} is ${words(room.configured[key])}.`);
    changed.hidden = !overridden;
  }

  return {
    paint,
    element: html("div", { class: "setting" },
      html("div", {}, html("h3", {}, label), value, changed),
      page.may("steward") && form({ class: "field" }, save,
        html("div", { class: "buttons" }, input, beside, html("button", { id: `${id}-save`, "aria-label": `Save the ${noun}` }, "Save")), hint(help))),
  };
}

/** @param {OpenRoom} open @returns {Tab} */
function message({ page, name, feed, steer }) {
  const input = html("textarea", { id: "message", rows: 3, maxlength: 500, required: true, dir: "auto", "aria-label": "New message", placeholder: "New message" });
  const translations = () => Object.entries(feed.value?.overrides.message_in ?? {});
  const agreed = async () => translations().length === 0 ||
    ask("Drop the translations too?", `The present message is also given in ${translations().map(([tag]) => tag).join(", ")}. Those texts will be lost.`, "Drop them");

  async function save() {
    const text = input.value;
    if (await agreed() && await steer("set", { message: text }, () => `The message of ${name} is saved.`) && input.value === text) input.value = "";
  }

  const present = html("div", { class: "stack tight" });
  const remove = button({ id: "message-remove", class: "plain" }, "Remove the message", async () =>
    await agreed() && steer("clear", { settings: ["message"] }, () => `The message of ${name} is removed.`));

  function paint() {
    const text = feed.value?.overrides.message;
    render(present,
      text ? html("blockquote", { id: "message-now", dir: "auto" }, text) : html("p", { id: "message-now", class: "now" }, feed.value?.unknown ? "Unknown" : "None"),
      ...translations().map(([tag, translated]) => html("blockquote", { "data-key": tag }, badge(tag), " ", html("bdi", { lang: tag }, translated))));
    remove.hidden = !text;
  }

  return {
    paint,
    element: html("div", { class: "setting" },
      html("div", {}, html("h3", {}, "Message to visitors"), present, page.may("steward") && remove),
      page.may("steward") && form({ class: "field" }, save, input,
        html("div", {}, html("button", { id: "message-save" }, "Save the message")),
        hint("A message ends when you pause, resume or end the sale. To explain a pause, pause first and then save the message."))),
  };
}
