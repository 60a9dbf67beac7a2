// The view of the requests that one replica handles.
import { chart, charts } from "./chart.js";
import { html, render } from "./dom.js";
import { number, pace } from "./format.js";
import { figure, figures, hint, title } from "./parts.js";
import { latest } from "./timeline.js";

/** @import { Page, View } from "./page.js" */

/** @param {Page} page @returns {View} */
export function traffic(page) {
  const { status, replicas } = page.fleet, content = html("div", { class: "stack" });
  /** The view keeps to one replica for as long as that answers. */
  let replica = "";

  function paint() {
    if (!status.value) return;
    const answers = latest(replicas.get(replica)?.level(() => 1) ?? []) !== undefined;
    if (!answers) replica = status.value.replica;
    const timeline = replicas.get(replica);
    if (!timeline) return;
    /** @param {string} group @param {string} name */
    const growth = (group, name) => timeline.growth((sample) => sample.counters[group][name] ?? 0);
    /** @param {string} title @param {string} group @param {string[]} names */
    const counters = (title, group, names) => chart(`chart-${group}`, title, Object.fromEntries(names.map((name) => [name.replace("_", " "), growth(group, name)])));
    /** @param {string} name @param {string} label */
    function requests(name, label) {
      const value = status.live ? latest(growth("requests", name)) : undefined;
      return figure(`traffic-${name}`, label, value === undefined ? undefined : pace(value));
    }
    const [errors, responses] = /** @type {const} */ (["errors", "responses"]).map((key) => latest(timeline.level((sample) => sample.origin[key])));

    render(content,
      hint(`These figures are for one replica, ${replica}.${replicas.size > 1 ? " Others answer at this address too." : ""}`),
      figures(requests("forwarded", "Sent to your site"), requests("answered", "Answered by Seawall"), requests("refused", "Refused"),
        figure("origin-errors", "Errors from your site", status.live && responses ? number(errors ?? 0) : undefined, {
          note: responses ? `Of ${number(responses)} responses seen in ${status.value.origin.seconds} s` : "No response was seen lately",
        })),
      hint("Seawall sees only some of your site's responses, such as those that it may cache and those that may end a session."),
      html("h2", {}, "The last two minutes"),
      charts(
        counters("Requests a second", "requests", ["forwarded", "refused", "answered", "abandoned"]),
        counters("Limit checks a second", "limits", ["within", "over", "exempt", "shadow_over"]),
        counters("Cache lookups a second", "cache", ["hit", "shared", "miss", "collapsed", "stale", "refresh", "pass", "bypass"])));
  }

  return { name: "Traffic", paint, element: html("div", { class: "stack" }, title("Traffic"), content) };
}
