// The parts that several views share.
import { html } from "./dom.js";

/** @import { Attributes, Child } from "./dom.js" */
/** @typedef {"good" | "warn" | "bad" | ""} Tone */

/** A view's heading, which gets the focus when the view opens. @param {string} text */
export const title = (text) => html("h1", { tabindex: -1 }, text);

/** @param {string} text @param {Tone} [tone] @param {string} [id] */
export const badge = (text, tone = "", id) => html("span", { class: `badge ${tone}`, id }, text);

/** @param {string} key names it among its siblings @param {Tone} tone @param {string} text @param {string} [detail] */
export const notice = (key, tone, text, detail) =>
  html("p", { class: `notice ${tone}`, "data-key": key }, html("strong", {}, text), detail && html("small", {}, detail));

/** @param {string} heading @param {Child[]} children */
export const card = (heading, ...children) => html("section", { class: "card stack", "data-key": heading }, html("h2", {}, heading), ...children);

/** @param {string} text */
export const hint = (text) => html("p", { class: "soft small" }, text);

/**
 * A key number, for a list of figures.
 * @param {string} id
 * @param {string} label
 * @param {string | undefined} value undefined if it is not known
 * @param {{note?: string | false, old?: boolean}} [more]
 */
export function figure(id, label, value = "Unknown", { note, old } = {}) {
  return html("div", { class: old && "old", "data-key": id },
    html("dt", {}, old && value !== "Unknown" ? `${label} (old)` : label),
    html("dd", { id, class: /^[\d,.]+$/.test(value) ? "value" : "value words" }, value),
    note && html("dd", { id: `${id}-note`, class: "note" }, note));
}

/** @param {Child[]} children */
export const figures = (...children) => html("dl", { class: "figures" }, ...children);

/** A table that scrolls sideways on a phone. @param {string} id @param {string} label @param {string[]} columns @param {{key: string, cells: Child[]}[]} rows */
export const table = (id, label, columns, rows) =>
  html("div", { id, class: "scroller", role: "group", "aria-label": label, tabindex: 0 }, html("table", {},
    html("thead", {}, html("tr", {}, ...columns.map((column) => html("th", { scope: "col" }, column)))),
    html("tbody", {}, ...rows.map(({ key, cells }) => html("tr", { "data-key": key }, ...cells.map((cell) => html("td", {}, cell)))))));

/** @param {string} label @param {HTMLElement} control which has an id @param {Child[]} more */
export const field = (label, control, ...more) => html("div", { class: "field" }, html("label", { for: control.id }, label), control, ...more);

/** @param {Attributes} attributes @param {Record<string, string>} options their labels by their values */
export const select = (attributes, options) =>
  html("select", attributes, ...Object.entries(options).map(([value, label]) => html("option", { value }, label)));

/** A field for a whole number above 0. @param {Attributes} attributes */
export const countInput = (attributes) => html("input", { type: "number", min: 1, step: 1, inputmode: "numeric", autocomplete: "off", ...attributes });

/** The period of a rate, as the API spells it. @param {string} id */
export const periodSelect = (id) => select({ id, "aria-label": "Period of the rate" }, { m: "a minute", s: "a second", h: "an hour" });

/**
 * Returns a listener that ignores its control until the work has ended. The control is not
 * disabled, since it would then lose the focus.
 * @param {() => unknown} work
 */
function oneAtATime(work) {
  return async (/** @type {Event} */ event) => {
    event.preventDefault();
    const control = /** @type {HTMLElement} */ (event.currentTarget);
    if (control.dataset.busy || control.ariaDisabled === "true") return;
    control.dataset.busy = "true";
    try {
      await work();
    } finally {
      delete control.dataset.busy;
    }
  };
}

/** @param {Attributes} attributes @param {string} label @param {() => unknown} work */
export const button = (attributes, label, work) => html("button", { type: "button", onclick: oneAtATime(work), ...attributes }, label);

/** @param {Attributes} attributes @param {() => unknown} work @param {Child[]} children */
export const form = (attributes, work, ...children) => html("form", { onsubmit: oneAtATime(work), ...attributes }, ...children);

/** @param {string} label @param {string} href @param {boolean} current @param {string} id */
export const navLink = (label, href, current, id) => html("a", { id, href, "aria-current": current && "page" }, label);
