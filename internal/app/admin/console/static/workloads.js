// The view of the workloads: the pods that are wanted and ready, and why.
import { chart, charts } from "./chart.js";
import { html, render } from "./dom.js";
import { duration, number, pace, percent, sentence } from "./format.js";
import { figure, figures, hint, notice, title } from "./parts.js";

/** @import { Status, Workload } from "../types.js" */
/** @import { Page, View } from "./page.js" */

/** @param {Workload} workload */
const demandIsLive = (workload) => !workload.unknown && !workload.partial && !workload.stale;

/** @param {Page} page @returns {View} */
export function workloads(page) {
  const { status, timeline } = page.fleet, list = html("div", { class: "stack" });

  /** @param {Workload} w */
  function section(w) {
    const name = w.workload, old = !status.live || !demandIsLive(w), known = !w.unknown && !w.stale;
    /** @param {(workload: Workload) => number | false | undefined} read */
    const series = (read) => timeline.level((/** @type {Status} */ sample) => {
      const then = sample.workloads.find((other) => other.workload === name);
      return then && read(then);
    });
    /** @param {(workload: Workload) => number | undefined} read */
    const demand = (read) => series((then) => demandIsLive(then) && read(then));
    return html("section", { id: `workload-${name}`, class: "stack" },
      html("h2", {}, name), ...warnings(w),
      figures(
        figure(`wanted-${name}`, "Pods wanted", w.unknown ? undefined : number(w.pods), { old, note: !w.unknown && w.reason }),
        w.ready && figure(`ready-${name}`, "Pods ready", w.ready.known ? number(w.ready.value) : undefined, { old: !status.live || Boolean(w.ready.problem) }),
        figure(`visitors-${name}`, "Visitors", known ? number(w.visitors) : undefined, { old }),
        figure(`requests-${name}`, "Requests", known ? pace(w.request_rate) : undefined, { old, note: w.in_flight > 0 && `${number(w.in_flight)} long in flight` }),
        figure(`held-${name}`, "Requests held", number(w.held), { old, note: w.held > 0 && `The first for ${duration(w.oldest_held_seconds)}` })),
      hint([
        w.cold_start_seconds > 0 && `The last start from no pods took ${duration(w.cold_start_seconds)}.`,
        ...(w.guards ?? []).map((g) => `The guard ${g.name} is ${g.state}${g.state === "unknown" ? "" : ` at ${Number(g.value.toPrecision(3))} of ${g.max}`}.`),
      ].filter(Boolean).join(" ")),
      charts(
        chart(`chart-pods-${name}`, "Pods", { Wanted: demand((s) => s.pods), Ready: w.ready && series((s) => s.ready?.known && !s.ready.problem && s.ready.value) }),
        chart(`chart-terms-${name}`, "Pods wanted for",
          Object.fromEntries(Object.keys(w.terms ?? {}).map((term) => [term.replace("_", " "), demand((s) => s.terms?.[term])]))),
        chart(`chart-load-${name}`, "Load", { Visitors: demand((s) => s.visitors), "Requests a second": demand((s) => s.request_rate), Held: demand((s) => s.held) })));
  }

  return {
    name: "Workloads",
    paint: () => render(list, ...(status.value?.workloads ?? []).map(section), status.value?.workloads.length === 0 && hint("The file has no workload.")),
    oldness: () => status.value?.workloads.every(demandIsLive) === false ? { why: "A workload's demand cannot be read." } : undefined,
    element: html("div", { class: "stack" }, title("Workloads"), hint("A workload is a set of your site's pods that scale together. These figures are for all replicas."), list),
  };
}

/** @param {Workload} w */
const warnings = (w) => [
  w.unknown ? notice("demand", "warn", "The demand is unknown, so KEDA gets an error.", sentence(w.unknown))
    : w.stale ? notice("demand", "warn", "The demand is unknown, so this is the least that is needed.")
      : w.partial && notice("demand", "warn", `Redis cannot be read in full, so the demand of ${duration(w.age_seconds)} ago stands.`),
  w.ready && (w.ready.problem || !w.ready.known) && notice("pods", "warn",
    w.ready.known ? `The pods were last seen ${duration(w.ready.age_seconds)} ago, and that count stands.` : "The pods have never been seen.",
    w.ready.problem && sentence(w.ready.problem)),
  w.share < 1 && notice("share", "warn", `Guards hold admission to ${percent(w.share)}.`),
  ...(w.guards ?? []).map((g) => g.problem && notice(`guard ${g.name}`, "warn", `The guard ${g.name} cannot be read.`, sentence(g.problem))),
];
