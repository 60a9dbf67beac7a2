// The tab that shows a room's pages as visitors see them.
import { asFailure, fetchBody, roomPath } from "./api.js";
import { html } from "./dom.js";
import { field, hint, notice, select } from "./parts.js";

/** @import { OpenRoom, Tab } from "./room.js" */

const STATES = {
  waiting: "In line", early: "Before the opening", paused: "Paused", admitted: "Admitted", sold_out: "Sold out", closed: "Closed",
  lapsed: "Missed their turn", expired: "Session expired", code: "Asked for a code", challenge: "Challenge",
};

/** @param {OpenRoom} open @returns {Tab} */
export function preview({ page, name, feed }) {
  const state = select({ id: "preview-state", onchange: load }, STATES);
  const language = select({ id: "preview-language", onchange: load }, { "": "That of this browser" });
  const holder = html("div");
  let loads = 0;
  /** @type {string | undefined} the messages with which the preview was loaded */
  let messages;

  async function load() {
    const number = ++loads, query = new URLSearchParams({ state: state.value, lang: language.value });
    /** @type {HTMLElement} */
    let content;
    try {
      content = frame(new TextDecoder().decode(await fetchBody(`${roomPath(name, "preview")}?${query}`)));
    } catch (error) {
      content = notice("", "bad", "The page cannot be shown.", asFailure(error).message);
    }
    if (number === loads) holder.replaceChildren(content);
  }

  function paint() {
    const tags = page.fleet.status.value?.languages;
    if (tags && language.length === 1) {
      const names = new Intl.DisplayNames("en", { type: "language" });
      language.append(...tags.map((tag) => new Option(names.of(tag), tag)).sort((a, b) => a.text.localeCompare(b.text)));
    }
    const present = JSON.stringify([feed.value?.overrides.message, feed.value?.overrides.message_in]);
    if (present !== messages) load();
    messages = present;
  }

  return {
    paint,
    element: html("div", { class: "stack" },
      html("div", { class: "buttons" }, field("Page", state), field("Language", language)),
      hint("The figures on this page are made up. The message is the room's own."), holder),
  };
}

/**
 * Returns a frame that shows a page. The page may be a shop's own template with scripts, so the
 * frame has an origin of its own, and the console listens to nothing that it sends.
 * @param {string} source
 */
function frame(source) {
  const element = html("iframe", { id: "preview", title: "The page as a visitor sees it", sandbox: "allow-scripts", src: "console/frame" });
  element.addEventListener("load", () => element.contentWindow?.postMessage(source, "*"), { once: true });
  return element;
}
