// The tab that finds one visitor, and can remove it.
import { asFailure, call, roomPath } from "./api.js";
import { change } from "./change.js";
import { html, render } from "./dom.js";
import { clock, exactMoment, number } from "./format.js";
import { button, card, form, hint, notice } from "./parts.js";
import { ask } from "./question.js";

/** @import { Visitor } from "../types.js" */
/** @import { OpenRoom, Tab } from "./room.js" */

/** @param {OpenRoom} open @returns {Tab} */
export function visitor({ page, name }) {
  const input = html("input", { id: "reference", required: true, autocomplete: "off", spellcheck: "false" });
  const result = html("div", { id: "visitor", class: "stack tight", role: "status" });
  const remove = button({ id: "revoke", class: "danger", hidden: true }, "Remove this visitor", revoke);
  /** The reference whose record is shown, as it was typed. */
  let shown = "";

  /** @param {string} reference @param {Visitor} record */
  function show(reference, record) {
    shown = reference;
    remove.hidden = record.state === "ended";
    render(result, html("p", { id: "visitor-state", class: "lead" }, describe(record)),
      hint(`This was the state of ${reference} at ${clock(page.fleet.now())}.${record.lane ? ` The lane is ${record.lane}.` : ""}`));
  }

  async function lookUp() {
    const reference = input.value.trim();
    remove.hidden = true;
    render(result, hint("Looking…"));
    try {
      show(reference, await call(roomPath(name, "visitors", reference)));
    } catch (error) {
      render(result, notice("", "bad", "The visitor cannot be looked up.", asFailure(error).message));
    }
  }

  async function revoke() {
    const reference = shown;
    if (!await ask(`Remove ${reference}?`, "The visitor loses their place or seat, and any pass. They can join again at the back. This cannot be undone.", "Remove the visitor")) return;
    const record = await change(() => call(roomPath(name, "visitors", reference), { method: "DELETE" }), () => `The visitor ${reference} is removed.`);
    if (!record) return;
    show(reference, record);
    input.focus();
  }

  return {
    element: card("Find a visitor",
      form({ class: "field" }, lookUp,
        html("label", { for: input.id }, "Reference"),
        html("div", { class: "buttons" }, input, html("button", { id: "look-up", class: "solid" }, "Look up")),
        hint("The visitor can read it from the waiting page. It looks like 7G2K-0QXM-91ZD-4HTW.")),
      result, page.may("steward") && html("div", {}, remove)),
  };
}

/** @param {Visitor} record */
function describe({ state, ahead = 0, expires, ended }) {
  switch (state) {
    case "early": return "Waiting for the opening, when the order of those who came early is drawn.";
    case "waiting": return `In line, with ${number(ahead)} ahead.`;
    case "called": return "Called, and not yet inside.";
    case "admitted": return expires ? `Inside. Unless they stay active, the session ends at ${clock(expires)}.` : "Inside.";
    case "lapsed": return "Called, but did not come in time. They have to join again.";
    case "ended": return ended ? `Their place or session ended on ${exactMoment(ended)}.` : "Their place or session has ended.";
    default: return "Nobody with this reference is known to be in line or inside.";
  }
}
