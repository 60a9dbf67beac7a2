// Shows, on every view, whether the figures are live and what is wrong.
import { byId, html, render } from "./dom.js";
import { count, duration, number, sentence } from "./format.js";
import { feedOldness } from "./page.js";
import { notice } from "./parts.js";

/** @import { Status } from "../types.js" */
/** @import { Fleet } from "./fleet.js" */
/** @import { Oldness } from "./page.js" */

/** @type {Record<string, string>} what each reason for being degraded means for a sale */
const HEADLINES = {
  config_refused: "A new configuration file was refused, so the one before it is still in force.",
  envoy_outdated: "Envoy needs a new configuration.",
  state_not_saved: "The lines cannot be saved to disk.",
  line_unreachable: "The lines stand still, and nobody is admitted.",
  redis_full: "Redis is full, so newcomers get no place.",
  redis_misconfigured: "The configuration does not suit Redis.",
  prefix_taken: "Another installation is using this Redis.",
  challenge_failing: "The challenge cannot be checked, so nobody can join.",
  rooms_unknown: "This replica has not learnt the list of rooms yet.",
  room_not_running: "Some rooms cannot be run, and are missing from the list.",
  keys_stale: "The keys for checking tokens cannot be fetched.",
  limits_local: "The limits are working without Redis.",
  cache_redis_down: "The cache is working without Redis.",
  cache_redis_full: "The cache's Redis is full.",
  demand_unknown: "It is not known how many pods are needed.",
  pods_unknown: "It is not known how many pods are ready.",
  guard_unknown: "A guard cannot be read.",
};
// With many rooms, a fault of Redis has a detail for each of them.
const MAX_DETAILS = 2, MAX_DETAIL_LENGTH = 300;

let detailed = false;

function toggleDetails() {
  detailed = !detailed;
  byId("problems").classList.toggle("brief", !detailed);
  byId("problem-details").ariaExpanded = String(detailed);
}

byId("problem-count").addEventListener("click", () => {
  scrollTo({ top: 0 });
  byId("problems").focus({ preventScroll: true });
});

/** @param {Fleet | undefined} fleet undefined while nobody is signed in @param {Oldness | undefined} ofView */
export function paintProblems(fleet, ofView) {
  const pulse = byId("pulse"), counter = byId("problem-count");
  const problems = fleet?.status.value ? list(fleet.status.value) : [];
  // One fault often causes several problems, and their details would push the controls off a phone's screen.
  const several = problems.length > 1;
  byId("problems").classList.toggle("brief", several && !detailed);
  render(byId("problems"), ...problems, several && html("button", {
    id: "problem-details", class: "plain", type: "button", "aria-expanded": String(detailed), onclick: toggleDetails,
  }, "Details"));
  render(counter, count(problems.length, "problem"));
  counter.hidden = problems.length === 0;
  pulse.hidden = !fleet;
  if (!fleet) return;

  const old = feedOldness(fleet.status) ?? ofView;
  pulse.dataset.live = old ? "false" : fleet.status.loading ? "" : "true";
  // The age stands apart, so that a screen reader does not announce it each second.
  render(byId("freshness"), old ? `Not live. ${old.why}` : fleet.status.loading ? "Connecting…" : "Live");
  render(byId("freshness-age"), old?.seconds !== undefined && `The figures are ${duration(Math.max(old.seconds, ofView?.seconds ?? 0))} old.`);
}

/** @param {Status} status */
function list({ degraded, origin, workloads, buffers }) {
  const reasons = [...new Set(degraded.map(({ reason }) => reason))];
  return [
    origin.failing && notice("origin", "bad", "The origin, your own site, is failing.",
      `${number(origin.errors)} of the ${number(origin.responses)} responses that this replica saw in the last ${origin.seconds} s were errors.`),
    ...reasons.map((reason) => notice(reason, "warn", HEADLINES[reason] ?? "Seawall cannot do all that its file asks.",
      abridge(degraded.filter((other) => other.reason === reason).map(({ detail }) => detail)))),
    ...workloads.map((w) => w.ready?.known && w.ready.value === 0 && w.pods > 0 &&
      notice(`pods ${w.workload}`, "warn", `The workload ${w.workload} has no ready pod.`)),
    ...buffers.map((b) => b.halted && !b.problem &&
      notice(`halt ${b.topic}`, "bad", `The writes of the buffer ${b.topic} are not being delivered.`, `The drains have halted, since ${b.halted}.`)),
  ].filter((problem) => problem instanceof Element);
}

/** @param {string[]} details */
function abridge(details) {
  const shown = details.slice(0, MAX_DETAILS).map((text) => text.length > MAX_DETAIL_LENGTH ? `${text.slice(0, MAX_DETAIL_LENGTH)}…` : sentence(text));
  return shown.join(" ") + (details.length > shown.length ? ` There are ${number(details.length - shown.length)} more like this.` : "");
}
