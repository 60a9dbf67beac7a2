// The tab that gives a sale's key numbers, and the whole report as a file.
import { asFailure, fetchBody, roomPath } from "./api.js";
import { html, render } from "./dom.js";
import { duration, moment, number, sentence, zoneId } from "./format.js";
import { button, card, field, figure, figures, hint, notice, table } from "./parts.js";

/** @import { Report } from "../types.js" */
/** @import { Feed } from "./feed.js" */
/** @import { OpenRoom, Tab } from "./room.js" */

/** @type {Record<string, string>} what may hold a line back */
const CAUSES = {
  capacity: "The capacity", rate: "The rate", pods: "Too few ready pods", guard: "A guard", opening: "The opening time",
  operator: "A pause or a closing", redis: "A fault of Redis",
};

/** @param {OpenRoom} open @returns {Tab} */
export function report({ page, name }) {
  const path = roomPath(name, "report");
  /** @type {Feed<Report>} */
  const feed = page.follow(path, 5000);
  const sale = html("select", { id: "sale" }), saleField = field("Sale", sale);
  sale.addEventListener("change", () => feed.moveTo(`${path}?sale=${sale.value}`));
  const content = html("div", { id: "report", class: "stack" }), error = html("p", { id: "download-error", class: "error", role: "alert" });

  /** @param {string} format */
  async function download(format) {
    const earlier = Number(sale.value);
    error.textContent = "";
    try {
      // A zone that Seawall does not know gives way to UTC.
      const url = `${path}?format=${format}&sale=${earlier}`;
      const content = await fetchBody(`${url}&zone=${encodeURIComponent(zoneId)}`).catch((thrown) => asFailure(thrown).status === 400 ? fetchBody(url) : Promise.reject(thrown));
      // With this type, a browser saves even the HTML, and never shows it in the console's origin.
      const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
      html("a", { href, download: `${name}-report${earlier ? `-earlier-${earlier}` : ""}.${format}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } catch (thrown) {
      error.textContent = `The report was not downloaded. ${asFailure(thrown).message}`;
    }
  }

  function paint() {
    if (feed.value) {
      render(sale, ...Array.from({ length: Math.max(feed.value.sales, 1) }, (_, i) =>
        html("option", { value: i }, i === 0 ? "The latest" : i === 1 ? "The one before the last reset" : `${i} resets ago`)));
    }
    saleField.hidden = sale.length < 2;
    render(content,
      feed.failure && notice("failure", "bad", "The report cannot be read.", feed.failure.message),
      feed.loading && hint("Loading the report…"), ...(feed.value ? describe(feed.value, !feed.live) : []));
  }

  return {
    paint,
    element: html("div", { class: "stack" }, html("div", { class: "buttons" }, saleField), content,
      card("Download", hint("The HTML file has the charts and every change, and can be sent on as it is. CSV opens in a spreadsheet."),
        html("div", {}, html("div", { class: "buttons" }, ...["html", "csv", "json"].map((format) =>
          button({ id: `download-${format}` }, `Download ${format.toUpperCase()}`, () => download(format)))), error))),
  };
}

/** @param {Report} report @param {boolean} old */
function describe(report, old) {
  const waits = report.wait_seconds, heldBack = Object.entries(report.held_back_seconds ?? {}).filter(([, seconds]) => seconds > 0).sort((a, b) => b[1] - a[1]);
  /** @param {number | undefined} seconds */
  const waited = (seconds) => seconds === undefined ? "None measured" : duration(seconds);
  return [
    report.partial && notice("partial", "warn", "Some of this report is missing.", sentence(report.partial)),
    report.joined > 0 && hint(`From ${moment(report.from)} to ${moment(report.until)}.`),
    figures(
      figure("report-joined", "Joined", number(report.joined), { old }),
      figure("report-admitted", "Admitted", number(report.admitted), { old }),
      figure("report-completed", "Completed", number(report.completed), { old }),
      figure("report-gave-up", "Gave up", number(report.gave_up), { old }),
      figure("report-in-line", "Still in line", number(report.in_line), { old }),
      figure("report-p50", "Usual wait", waited(waits?.p50), { old, note: waits && "Half of the admitted waited no longer" }),
      figure("report-p95", "Long wait", waited(waits?.p95), { old, note: waits && "95% of them waited no longer" })),
    heldBack.length > 0 && card("What held the line back", table("held-back", "What held the line back", ["Cause", "For"],
      heldBack.map(([cause, seconds]) => ({ key: cause, cells: [CAUSES[cause] ?? cause, duration(seconds)] })))),
    report.lanes && report.lanes.length > 1 && card("Lanes", table("report-lanes", "Lanes", ["Lane", "Joined", "Admitted", "Gave up", "In line", "Usual wait", "Long wait"],
      report.lanes.map((lane) => ({
        key: lane.name,
        cells: [lane.name, ...[lane.joined, lane.admitted, lane.gave_up, lane.in_line].map(number), waited(lane.wait_seconds?.p50), waited(lane.wait_seconds?.p95)],
      })))),
  ];
}
