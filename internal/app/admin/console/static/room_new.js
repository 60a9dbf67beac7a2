// The view that creates a room from a template.
import { asFailure, call, Failure, roomPath } from "./api.js";
import { change } from "./change.js";
import { html, render } from "./dom.js";
import { number, rate, zone } from "./format.js";
import { roomLink } from "./page.js";
import { countInput, field, form, hint, notice, periodSelect, title } from "./parts.js";

/** @import { Room, Templates } from "../types.js" */
/** @import { Feed } from "./feed.js" */
/** @import { Page, View } from "./page.js" */

/** @param {Page} page @returns {View} */
export function newRoom(page) {
  /** @type {Feed<Templates>} */
  const templates = page.follow("templates", 30_000);
  const name = html("input", { id: "new-name", required: true, autocomplete: "off", autocapitalize: "none", spellcheck: "false", "aria-describedby": "new-name-hint" });
  const template = html("select", { id: "new-template", onchange: paint });
  const capacity = countInput({ id: "new-capacity" }), rateCount = countInput({ id: "new-rate" }), period = periodSelect("new-rate-period");
  const opens = html("input", { id: "new-opens-at", type: "datetime-local" }), closes = html("input", { id: "new-closes-at", type: "datetime-local" });
  const nameHint = Object.assign(hint(""), { id: "new-name-hint" }), templateHint = hint(""), faults = html("div", { class: "stack tight" });

  const fields = form({ class: "stack", hidden: true }, create,
    field("Name", name, nameHint),
    field("Template", template, templateHint),
    field("Capacity (optional)", capacity, hint("How many visitors may be inside at once.")),
    html("div", { class: "field" }, html("label", { for: rateCount.id }, "Rate (optional)"), html("div", { class: "buttons" }, rateCount, period), hint("How fast visitors are admitted.")),
    field("Opening time (optional)", opens, hint(`The time zone is ${zone}. Without a time here or in the template, the room is open at once.`)),
    field("Closing time (optional)", closes),
    html("div", { class: "buttons" }, html("button", { id: "create", class: "solid" }, "Create the room"), html("a", { class: "button", href: "#/" }, "Cancel")));

  async function create() {
    /** @param {HTMLInputElement} input */
    const time = (input) => input.value ? new Date(input.value).toISOString() : undefined;
    const body = {
      template: template.value, capacity: capacity.valueAsNumber || undefined, rate: rateCount.value ? `${rateCount.valueAsNumber}/${period.value}` : undefined,
      opens_at: time(opens), closes_at: time(closes),
    };
    /** @type {Room | undefined} */
    const room = await change(
      () => call(roomPath(name.value.trim()), { method: "PUT", body, headers: { "If-None-Match": "*" } }).catch((error) => {
        throw asFailure(error).status === 412 ? new Failure(412, "A room of this name exists already.") : error;
      }),
      (created) => `The room ${created.room} is created${created.unrouted ? ", but no route leads to it" : ""}.`);
    if (room) page.goTo(roomLink(room.room));
  }

  function paint() {
    const known = templates.value, all = known?.templates ?? [], names = known?.names ?? [];
    render(faults,
      templates.failure && notice("failure", "bad", "The templates cannot be read.", templates.failure.message),
      known && all.length === 0 && notice("none", "warn", "There is no template.", "Ask whoever runs Seawall to add one to room_templates in its file."));
    fields.hidden = all.length === 0;
    render(template, ...all.map((each) => html("option", { value: each.name, "data-key": each.name }, each.name)));
    render(nameHint, names.length === 0 ? "No route takes a room's name from the address, so a new room would guard nothing."
      : `It must have the form ${names.join(" or ")}. In place of the braces, put what stands in the event's web address.`);
    const chosen = all.find((each) => each.name === template.value);
    const values = [chosen?.capacity && `a capacity of ${number(chosen.capacity)}`, chosen?.rate && `a rate of ${rate(chosen.rate)}`].filter(Boolean);
    render(templateHint, values.length ? `It has ${values.join(" and ")}.` : "It has neither a capacity nor a rate, so give one of them below.");
  }

  return { name: "New room", paint, element: html("div", { class: "card stack narrow" }, title("New room"), faults, fields) };
}
