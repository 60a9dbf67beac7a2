// The view of the buffers: each one's backlog, pace and dead writes.
import { chart, charts } from "./chart.js";
import { html, render } from "./dom.js";
import { count, duration, exactMoment, number, pace, rate, sentence } from "./format.js";
import { figure, figures, hint, notice, table, title } from "./parts.js";

/** @import { Buffer, DeadWrites, Status } from "../types.js" */
/** @import { Feed } from "./feed.js" */
/** @import { Page, View } from "./page.js" */

// A replica measures a backlog several times in this time.
const OLD_SECONDS = 8;

/** @param {Buffer} buffer */
const isOld = (buffer) => Boolean(buffer.problem) || (buffer.age_seconds ?? 0) > OLD_SECONDS;

/** @param {Page} page @returns {View} */
export function buffers(page) {
  const { status, timeline } = page.fleet, list = html("div", { class: "stack" });
  /** @type {Map<string, Feed<DeadWrites>>} by topic */
  const dead = new Map();

  /** @param {Buffer} buffer */
  function section(buffer) {
    const { topic, backlog, oldest_age_seconds: oldest } = buffer, old = !status.live || isOld(buffer);
    if (page.may("viewer") && !dead.has(topic)) dead.set(topic, page.follow(`buffers/${encodeURIComponent(topic)}/dead`, 5000));
    const letters = dead.get(topic), counts = letters?.value, measured = old ? undefined : buffer.pace;
    /** @param {(buffer: Buffer) => number | undefined} read */
    const series = (read) => timeline.level((/** @type {Status} */ sample) => {
      const then = sample.buffers.find((other) => other.topic === topic);
      return then && !isOld(then) && read(then);
    });
    return html("section", { id: `buffer-${topic}`, class: "stack" },
      html("h2", {}, topic), ...warnings(buffer),
      figures(
        figure(`backlog-${topic}`, "Backlog", backlog === undefined ? undefined : number(backlog), {
          old, note: Boolean(backlog) && (oldest === undefined ? "The age of the oldest is unknown" : `The oldest has waited ${duration(oldest)}`),
        }),
        figure(`pace-${topic}`, "Pace", measured && pace(measured.finished), { note: measured && `Finished, over the last ${duration(measured.seconds)}` }),
        figure(`arriving-${topic}`, "Arriving", measured && pace(measured.accepted), { note: measured && outlook(buffer, measured) }),
        figure(`drains-${topic}`, "Drains", buffer.drains?.toString(), { old, note: buffer.rate ? `An operator has set ${rate(buffer.rate)}` : false }),
        figure(`dead-${topic}`, "Dead writes", counts && number(counts.failed + counts.in_doubt), {
          old: counts && !letters.live,
          note: counts ? `${number(counts.failed)} failed, ${number(counts.in_doubt)} in doubt` : !letters && "Sign in to see them",
        })),
      letters && deadWrites(topic, letters),
      charts(
        chart(`chart-backlog-${topic}`, "Backlog", { Writes: series((b) => b.backlog) }),
        chart(`chart-oldest-${topic}`, "Wait of the oldest write", { Seconds: series((b) => b.oldest_age_seconds) })));
  }

  return {
    name: "Buffers",
    paint: () => render(list, ...(status.value?.buffers ?? []).map(section), status.value?.buffers.length === 0 && hint("No route has a buffer.")),
    oldness() {
      const old = status.value?.buffers.find(isOld);
      return old && { why: "A backlog cannot be measured.", seconds: old.age_seconds };
    },
    element: html("div", { class: "stack" }, title("Buffers"), hint("A buffer stores writes, such as orders, and its drains deliver them to your site at a pace that it can take."), list),
  };
}

/** @param {Buffer} buffer @param {{accepted: number, finished: number}} measured */
function outlook({ backlog, paused, halted, drains }, { accepted, finished }) {
  if (!backlog) return false;
  return finished > accepted && drains && !paused && !halted ? `Cleared in about ${duration(backlog / (finished - accepted))}` : "The backlog is not shrinking";
}

/** @param {Buffer} buffer */
function warnings({ backlog, problem, paused, halted, drains, lost, despite }) {
  if (backlog === undefined) return [notice("problem", "warn", "The backlog is unknown.", problem && sentence(problem))];
  return [
    problem && notice("problem", "warn", "These figures are old, since the backlog cannot be measured.", sentence(problem)),
    paused && notice("paused", "warn", "An operator has paused the drains."),
    paused === undefined && notice("paused", "warn", "It is not known whether the drains are paused."),
    halted && notice("halted", "bad", `The drains have halted, since ${halted}.`),
    !drains && notice("drains", "warn", "No drain is running."),
    Boolean(despite) && notice("despite", "warn", `The drains go on despite the status ${despite}.`),
    Boolean(lost) && notice("lost", "bad", `Kafka has removed about ${count(lost ?? 0, "write")} before they were delivered.`),
  ];
}

/** @param {string} topic @param {Feed<DeadWrites>} feed */
function deadWrites(topic, { value, failure, ageSeconds }) {
  if (failure) return notice("dead", "warn", "The dead writes cannot be counted.", failure.message);
  if (!value?.latest.length) return undefined;
  const total = value.failed + value.in_doubt;
  return html("div", { class: "card stack tight", "data-key": "dead" },
    html("h3", {}, total > value.latest.length ? `The latest ${value.latest.length} dead writes` : "Dead writes"),
    hint(`They were read ${duration(value.age_seconds + ageSeconds)} ago. Your site may have processed one that is in doubt. ` +
      "Whoever runs Seawall can send them again or discard them."),
    value.unchecked && notice("unchecked", "warn", "Redis does not answer, so some of these may have been delivered since."),
    table(`dead-list-${topic}`, `Dead writes of ${topic}`, ["Given up", "State", "Your site answered", "Request", "Receipt"], value.latest.map((write) => ({
      key: `${write.receipt_start} ${write.time}`,
      cells: [
        exactMoment(write.time), write.state === "in_doubt" ? "In doubt" : "Failed", write.status?.toString() ?? "Nothing",
        `${write.method} ${write.path}`, write.receipt_start ? `${write.receipt_start}…` : "None",
      ],
    }))));
}
