// The buttons that change a room's mode, and those that reset and delete it.
import { asFailure, call, Failure, roomPath } from "./api.js";
import { change } from "./change.js";
import { html } from "./dom.js";
import { number } from "./format.js";
import { button, card, hint } from "./parts.js";
import { ask } from "./question.js";
import { inLine, roomOldness } from "./room_state.js";

/** @import { OpenRoom, Tab } from "./room.js" */

/**
 * Each mode has a button of its own, which never moves. So a tap cannot undo what someone else has just done.
 * @param {OpenRoom} open
 * @returns {Tab}
 */
export function modeControls({ name, feed, steer }) {
  /** @param {string} action @param {string} done */
  function setMode(action, done) {
    const hadMessage = feed.value?.overrides.message;
    return steer(action, {}, (room) => `The room ${name} ${done}.${hadMessage && !room.overrides.message ? " Its message has ended." : ""}`);
  }
  /** @param {string} state */
  const toldThat = (state) => `Everyone in line is told at once that ${state}, and many will leave. Those inside can finish. Resume brings the line back for those who stay.`;

  const buttons = {
    paused: button({ id: "pause", class: "solid" }, "Pause", () => setMode("pause", "is paused")),
    running: button({ id: "resume", class: "solid" }, "Resume", () => setMode("resume", "is running")),
    sold_out: button({ id: "sold-out" }, "Sold out", async () =>
      await ask(`Mark ${name} as sold out?`, toldThat("it is sold out"), "Mark as sold out") && setMode("sold-out", "is sold out")),
    closed: button({ id: "close" }, "Close", async () =>
      await ask(`Close ${name}?`, toldThat("the room is closed"), "Close the room") && setMode("close", "is closed")),
  };

  function paint() {
    const room = feed.value;
    // An old mode may be wrong, and a change of mode also ends an emergency.
    const certain = room && !roomOldness(room, feed) && !room.emergency;
    for (const [mode, control] of Object.entries(buttons)) control.ariaDisabled = String(Boolean(certain) && room?.mode === mode);
  }
  return { paint, element: html("div", { class: "buttons" }, ...Object.values(buttons)) };
}

/** @param {OpenRoom} open @returns {Tab} */
export function ownerControls({ page, name, feed, steer }) {
  /** Returns who is there now, as a sentence, or "" if nobody is known to be. */
  function visitors() {
    const room = feed.value;
    return room && !room.unknown && !room.idle ? `It has ${number(inLine(room))} in line and ${number(room.inside + room.held)} with a seat. ` : "";
  }

  async function reset() {
    const consequence = `${visitors()}Everyone loses their place or seat, every pass becomes void, and every code can be used again. This cannot be undone.`;
    if (await ask(`Reset ${name}?`, consequence, "Reset the room")) await steer("reset", {}, () => `The room ${name} is reset.`);
  }

  async function remove() {
    // Only a user who has been told of visitors deletes them. If some come meanwhile, the API refuses.
    const present = visitors();
    const consequence = `${present}Its line is lost, and this room no longer guards the event. This cannot be undone. The history and the report are kept for 30 days.`;
    if (!await ask(`Delete ${name}?`, consequence, "Delete the room")) return;
    const send = () => call(roomPath(name) + (present ? "?force=true" : ""), { method: "DELETE" }).catch((error) => {
      throw asFailure(error).status === 409 ? new Failure(409, "Visitors have come meanwhile. To delete the room all the same, press the button again.") : error;
    });
    const answer = await change(send, () => `The room ${name} is deleted.`);
    if (answer !== undefined) page.goTo("#/");
  }

  const deleteButton = button({ id: "delete", class: "danger" }, "Delete the room", remove);
  const ofTheFile = hint("This room is in Seawall's configuration file, so it can be deleted only there.");
  return {
    paint() {
      deleteButton.hidden = !feed.value?.template;
      ofTheFile.hidden = !deleteButton.hidden;
    },
    element: card("After the sale", hint("A reset empties the room for its next sale, and starts a new report."),
      html("div", { class: "buttons" }, button({ id: "reset", class: "danger" }, "Reset the room", reset), deleteButton), ofTheFile),
  };
}
