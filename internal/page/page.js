// Keeps a waiting page up to date, and leaves it when the visitor is admitted.
// It writes text into the elements marked data-seawall="FIELD", and hides those
// marked data-seawall-if="FIELD" while that field is empty.
(() => {
  /** @typedef {"early"|"waiting"|"busy"|"closed"|"sold_out"|"challenge"|"crowded"|"code"|"admitted"|"cookies"|"login"|"lapsed"|"ended"} State */
  /**
   * What the page shows. Apart from the state, it is the answer to a poll.
   * @typedef {object} Standing
   * @property {State} state
   * @property {number} [poll_seconds]
   * @property {number} [ahead]
   * @property {[number, number]} [eta_range]
   * @property {number} [opens_in_seconds]
   * @property {string} [opens_at]
   * @property {boolean} [paused]
   * @property {string} [message]
   * @property {string} [reference]
   * @property {object} [challenge]
   * @property {boolean} [failed] whether the last attempt at the challenge has failed
   */
  /**
   * @typedef {object} Setup
   * @property {Standing} first what the page was rendered with
   * @property {string} poll the URL to poll, which a preview lacks
   * @property {string} join the URL that joins the line again
   * @property {string} [next] where to go on admission; without it, the page reloads
   * @property {boolean} [back] whether going back in the history is better than next
   * @property {boolean} [unsent] whether the page says that a form was not sent
   * @property {number} keptSeconds how long the line keeps the place of a called visitor
   * @property {boolean} [reconnecting] whether a preview shows a lost connection
   */

  // Each state has a way out: the page polls, goes to the shop, has a form, or offers the link whose text is named.
  /** @type {Record<State, "poll"|"enter"|"form"|"retry"|"rejoin">} */
  const wayOut = {
    early: "poll", waiting: "poll", busy: "poll", closed: "poll", sold_out: "poll", crowded: "poll", challenge: "poll",
    admitted: "enter", code: "form",
    cookies: "retry", login: "retry", lapsed: "rejoin", ended: "rejoin",
  };
  // These refusals of a poll are states. Any other counts as a lost connection. Nobody has to wait for a room that is gone.
  /** @type {Record<string, State | undefined>} */
  const refusals = {
    too_many_joins: "busy", line_full: "busy", challenge_unavailable: "busy", code_required: "code", code_invalid: "code",
    login_required: "login", token_ended: "ended", not_found: "admitted",
  };

  const given = document.currentScript?.dataset ?? {};
  /** @type {Setup} */
  const setup = JSON.parse(given.setup ?? "");
  /** @type {Record<string, string>} */
  const text = JSON.parse(given.text ?? "");
  const loaded = Date.now(), firstTitle = text[setup.first.state + "_title"];

  // Numbers follow the page's language. A date follows the visitor's region too, if that goes with the language.
  const lang = `${text.lang}-u-nu-latn`, list = new Intl.ListFormat(lang, { type: "unit", style: "short" });
  const calendar = new Intl.DateTimeFormat(navigator.languages.find((tag) => tag.split("-")[0] === text.lang.split("-")[0]) ?? lang, {
    calendar: "gregory", numberingSystem: "latn", year: "numeric", month: "long", day: "numeric", hour: "numeric", minute: "2-digit", timeZoneName: "short",
  });
  /** @type {Record<string, number>} */
  const secondsIn = { day: 86400, hour: 3600, minute: 60, second: 1 };

  let standing = setup.first, heard = loaded, reconnecting = Boolean(setup.reconnecting);
  // The opening is kept on this device's clock, which may be wrong by hours.
  let opens = 0;
  // Once the page has held a place, it never takes another by itself. Its owner may have bought in another tab.
  let hadPlace = false;
  let timer = 0, due = Infinity;
  /** @type {Map<Element, string>} What the shop's own template wrote in the title and the hint. */
  const ownText = new Map();

  /** @param {string} unit @returns {Intl.NumberFormat} */
  const inUnit = (unit) => new Intl.NumberFormat(lang, { style: "unit", unit, unitDisplay: "long" });

  /** Words an estimate, as wait in format.go does. @param {[number, number]} range @returns {string} */
  function wait([low, high]) {
    if (high <= 60) return text.soon;
    const unit = low >= 2 * secondsIn.day ? "day" : low >= 2 * secondsIn.hour ? "hour" : "minute";
    const step = unit !== "minute" || low < 900 ? 1 : low < 3600 ? 5 : 10, size = secondsIn[unit] * step;
    const from = Math.max(Math.floor(low / size), 1) * step, to = Math.ceil(high / size) * step, format = inUnit(unit);
    return (from < to && format.formatRange?.(from, to)) || format.format(to);
  }

  /** Words the time until the opening. Seconds show in its last hour. @param {number} left in seconds @returns {string} */
  function countdown(left) {
    if (left > 3600) left = Math.ceil(left / 60) * 60;
    const parts = [];
    for (const [unit, size] of Object.entries(secondsIn)) {
      if (left >= size) parts.push(inUnit(unit).format(Math.floor(left / size)));
      left %= size;
    }
    return list.format(parts);
  }

  /** @param {number} left the seconds until the opening @returns {string} */
  function status(left) {
    const { state, paused } = standing;
    if (reconnecting && state !== "waiting" && state !== "early") return text.reconnecting_status;
    // The visitor may have been called right after the last answer, and needs a moment to get back.
    if (reconnecting) return `${text.reconnecting_status}\n${Date.now() < heard + setup.keptSeconds * 800 ? text.safe_status : text.unsafe_status}`;
    if (standing.failed) return text.challenge_status;
    if (state === "early") return paused ? text.early_paused_status : left ? "" : text.drawing_status;
    return state === "waiting" && paused ? text.paused_status : "";
  }

  /** @param {string} attribute @returns {NodeListOf<HTMLElement>} */
  const marked = (attribute) => document.querySelectorAll(`[${attribute}]`);

  function show() {
    const { state, ahead, paused, eta_range, opens_at } = standing, way = wayOut[state], changed = state !== setup.first.state;
    const left = state === "early" ? Math.max(Math.ceil((opens - Date.now()) / 1000), 0) : 0;
    // A figure that may be old is not shown.
    const moving = state === "waiting" && !reconnecting, over = state === "closed" || state === "sold_out";
    /** @type {Record<string, string | undefined>} */
    const fields = {
      title: text[state + "_title"],
      hint: text[state + "_hint"],
      status: status(left),
      ahead: moving ? ahead?.toLocaleString(lang) : "",
      wait: !moving ? "" : paused ? text.paused : eta_range && wait(eta_range),
      opens: countdown(left),
      opens_at: opens_at && calendar.format(new Date(opens_at)),
      message: standing.message,
      reference: standing.reference,
      retry: text[way],
      // These two only show or hide an element. The notice speaks of a turn that is still to come.
      notice: changed && (way === "rejoin" || over) ? "" : state,
      home: over || state === "login" ? state : "",
    };
    // A template that has no place for the title or the hint must still tell of a change.
    const lacking = ["title", "hint"].filter((name) => !document.querySelector(`[data-seawall=${name}]`));
    if (changed && state !== "waiting") fields.status ||= lacking.map((name) => fields[name]).join(" – ");

    document.documentElement.dataset.state = state;
    const title = document.querySelector("title");
    if (title) write(title, own(title).replace(firstTitle, () => fields.title ?? ""));
    for (const element of marked("data-seawall")) {
      const name = element.dataset.seawall ?? "";
      const first = name === "title" || name === "hint" ? own(element) : "";
      write(element, (!changed && first) || (fields[name] ?? ""));
    }
    for (const element of marked("data-seawall-if")) {
      element.hidden = !fields[element.dataset.seawallIf ?? ""];
    }
  }

  /** @param {Element} element @returns {string} the text that the element came with */
  function own(element) {
    if (!ownText.has(element)) ownText.set(element, element.textContent);
    return ownText.get(element) ?? "";
  }

  /** Writing the same text again would make a screen reader repeat it. @param {Element} element @param {string} value */
  function write(element, value) {
    if (element.textContent !== value) element.textContent = value;
  }

  /** Goes to a URL, and takes the page's fragment along. @param {string} [url] without it, the page reloads */
  function go(url) {
    if (url) location.replace(url.includes("#") ? url : url + location.hash);
    else location.reload();
  }

  /** Goes on to the shop, once there has been time to read that a form was not sent. */
  function enter() {
    setTimeout(() => {
      if (setup.back && history.length > 1 && window === top) history.back();
      else go(setup.next);
    }, setup.unsent ? loaded + 5000 - Date.now() : 0);
  }

  /** Moves to a state, and takes its way out. @param {Standing} next */
  function become(next) {
    standing = next;
    heard = Date.now();
    hadPlace ||= next.state === "waiting" || next.state === "early";
    // An answer has whole seconds and takes time to arrive, which must not make the countdown stutter.
    const opening = heard + (next.opens_in_seconds ?? 0) * 1000;
    if (!next.opens_in_seconds || Math.abs(opening - opens) > 2000) opens = opening;
    show();
    if (!setup.poll) return;
    if (wayOut[next.state] === "enter") enter();
    if (wayOut[next.state] === "poll" && !next.challenge) pollIn(next.poll_seconds ?? 1);
  }

  function loseConnection() {
    reconnecting = wayOut[standing.state] === "poll";
    show();
  }

  /** @param {number} seconds */
  function pollIn(seconds) {
    due = Date.now() + seconds * 1000;
    timer = setTimeout(poll, seconds * 1000);
  }

  /** @param {boolean} [wasNew] whether the poll before this one was given a first ticket @param {HeadersInit} [headers] @returns {Promise<void>} */
  async function poll(wasNew, headers) {
    clearTimeout(timer);
    due = Infinity;
    const slow = setTimeout(loseConnection, 6000);
    const answer = await fetch(setup.poll, { method: "POST", headers, signal: AbortSignal.timeout?.(20000) })
      .then((response) => response.json())
      .catch(() => null);
    clearTimeout(slow);

    // The random part keeps a crowd from coming back together.
    const later = (answer?.retry_after ?? 3) + 4 * Math.random();
    /** @type {State | undefined} */
    let state = refusals[answer?.reason] ?? (answer?.crowded ? "crowded" : answer?.no_place ? "busy" : answer?.sold_out ? "sold_out" : answer?.state);
    if (answer?.state === "new") {
      if (!hadPlace && !wasNew) return poll(true);
      // To be new twice in a row is to have dropped the cookie.
      state = hadPlace ? "lapsed" : "cookies";
    }
    if (!state || !wayOut[state]) {
      loseConnection();
      return pollIn(later);
    }
    // The room has been given a challenge, a cap or lanes since this page was made.
    if (!text[state + "_title"]) return go();
    reconnecting = false;
    become({ poll_seconds: later, ...answer, state });
    // fair.js cancels this event, solves any challenge, and has this script go on. If it has failed to load, the page loads anew.
    const unheard = document.dispatchEvent(new CustomEvent("seawall", { cancelable: true, detail: { answer, poll, become } }));
    if (unheard && answer.challenge) setTimeout(go, later * 1000);
  }

  function start() {
    become(setup.first);
    // The visitor may have allowed cookies since, and reloaded.
    if (setup.poll && standing.state === "cookies") poll();
    setInterval(() => (standing.state === "early" || reconnecting) && show(), 1000);
    // A phone stops the timers of a page that is not showing.
    document.addEventListener("visibilitychange", () => Date.now() >= due && poll());
    addEventListener("offline", loseConnection);
    addEventListener("online", () => reconnecting && due < Infinity && poll());
    for (const link of document.querySelectorAll("a[data-seawall-if=retry]")) {
      link.addEventListener("click", (event) => {
        event.preventDefault();
        go(wayOut[standing.state] === "rejoin" ? setup.join : setup.next && standing.state === "cookies" ? setup.next : undefined);
      });
    }
  }

  if (document.readyState !== "loading") return start();
  document.addEventListener("DOMContentLoaded", start);
  // This hides the refresh that follows the script, and that is for a browser in which it does not run.
  document.write("<noscript>");
})();
