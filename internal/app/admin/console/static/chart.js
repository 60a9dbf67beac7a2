// Draws series on an axis of real time that ends now, so a gap takes its true width.
import { html, svg } from "./dom.js";
import { number } from "./format.js";
import { SPAN_MS } from "./timeline.js";

/** @import { Child } from "./dom.js" */
/** @import { Series } from "./timeline.js" */

const WIDTH = 300, TOP = 16, BOTTOM = 106;

/** @param {string} id @param {string} title @param {Record<string, Series | false | undefined>} named the series by their names */
export function chart(id, title, named) {
  const start = Date.now() - SPAN_MS;
  const lines = Object.entries(named).flatMap(([name, series], i) =>
    series ? { name, colour: `s${i % 8}`, stretches: series.map((points) => points.filter(({ at }) => at >= start)) } : []);
  const values = lines.flatMap(({ stretches }) => stretches.flat().map(({ value }) => value)), highest = Math.max(0, ...values);
  const top = roundUp(highest);
  /** @param {{at: number, value: number}} point */
  const place = ({ at, value }) => `${(WIDTH * (at - start) / SPAN_MS).toFixed(1)} ${(BOTTOM - (BOTTOM - TOP) * value / top).toFixed(1)}`;
  const summary = values.length ? `the highest value in the last two minutes is ${number(highest)}` : "there are no figures for the last two minutes";

  return html("figure", { id, class: "card" },
    html("h3", {}, title),
    svg("svg", { viewBox: `0 0 ${WIDTH} 122`, role: "img", "aria-label": `${title}: ${summary}` },
      svg("path", { class: "grid", d: [TOP, (TOP + BOTTOM) / 2, BOTTOM].map((y) => `M0 ${y}H${WIDTH}`).join("") }),
      svg("text", { y: TOP - 5 }, number(top)),
      svg("text", { y: 120 }, "2 min ago"),
      svg("text", { x: WIDTH, y: 120, "text-anchor": "end" }, "now"),
      ...lines.map(({ name, colour, stretches }) => svg("path", {
        class: `series ${colour}`, "data-key": name,
        d: stretches.filter((points) => points.length).map((points) => `M${points.map(place).join("L")}h0`).join(""),
      }))),
    html("figcaption", {}, ...lines.map(({ name, colour }) => html("span", { class: colour, "data-key": name }, name))));
}

/** Returns the least of 1, 2, 5, 10, 20 and so on that is not below a value. @param {number} value */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}

/** @param {Child[]} children */
export const charts = (...children) => html("div", { class: "charts", "data-key": "charts" }, ...children);
