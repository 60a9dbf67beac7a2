// Starts the console: finds out who the user is, and shows the view that the URL's fragment names.
// No fragment makes a change, so a link from another site can do no more than open a view.
import { asFailure, call, hasToken, keepToken } from "./api.js";
import { buffers } from "./buffers.js";
import { dismissOutcome } from "./change.js";
import { byId, html, render } from "./dom.js";
import { Fleet } from "./fleet.js";
import { zone } from "./format.js";
import { Page } from "./page.js";
import { navLink, notice, title } from "./parts.js";
import { paintProblems } from "./problems.js";
import { withdrawQuestion } from "./question.js";
import { room } from "./room.js";
import { roomList } from "./room_list.js";
import { newRoom } from "./room_new.js";
import { signIn } from "./sign_in.js";
import { ignoreDoubleTaps } from "./taps.js";
import { traffic } from "./traffic.js";
import { workloads } from "./workloads.js";

/** @import { Admin } from "../types.js" */
/** @import { Feed } from "./feed.js" */
/** @import { View } from "./page.js" */

// A reload of the file may change a token's role.
const IDENTIFY_EVERY_MS = 15_000;

/** @type {{admin: Admin, fleet: Fleet} | undefined} it is undefined while the console asks for a token */
let session;
/** @type {Page | undefined} */
let page;
/** @type {View | undefined} */
let view;
/** Counts the changes of user, so that a late answer about an earlier one is dropped. */
let turn = 0;

function endSession() {
  turn++;
  page?.close();
  session?.fleet.close();
  session = page = undefined;
  dismissOutcome();
}

/** @param {Admin} admin */
function beginSession(admin) {
  endSession();
  session = { admin, fleet: new Fleet(onNews) };
  route();
}

/** @param {string} why */
function askForToken(why) {
  const reader = session?.admin.anonymous ? session.admin : undefined;
  endSession();
  show(signIn(why, beginSession, reader && (() => beginSession(reader))));
}

function signOut() {
  keepToken("");
  endSession();
  show({ name: "Signed out", element: title("Signed out") });
  identify();
}

async function identify() {
  const asked = turn;
  try {
    /** @type {Admin} */
    const admin = await call("whoami");
    if (asked === turn && JSON.stringify(admin) !== JSON.stringify(session?.admin)) beginSession(admin);
  } catch (error) {
    if (asked !== turn) return;
    const failure = asFailure(error);
    if (failure.status === 403 && hasToken()) {
      signOut(); // The file has no tokens any more, so the console can be read without one.
    } else if (failure.status === 401) {
      const why = hasToken() ? "Your token is no longer accepted." : "";
      keepToken("");
      endSession();
      askForToken(why);
    } else if (!session) {
      show({ name: "No answer", element: html("div", { class: "stack" }, title("No answer"), notice("", "bad", failure.message, "The console keeps trying.")) });
      setTimeout(identify, 2000);
    }
  }
}

/** @param {Feed<any>} feed */
function onNews(feed) {
  if (feed.failure?.status === 401) identify();
  paint();
}

/** Returns the segments of the fragment. */
function place() {
  try {
    return location.hash.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return [];
  }
}

function route() {
  if (!session) return;
  page?.close();
  page = new Page(session.admin, session.fleet, onNews);
  const [section, name = "", tab = ""] = place();
  if (section === "rooms" && /[^.]/.test(name)) show(room(page, name, tab));
  else if (section === "new" && page.may("owner")) show(newRoom(page));
  else if (section === "buffers") show(buffers(page));
  else if (section === "workloads") show(workloads(page));
  else if (section === "traffic") show(traffic(page));
  else show(roomList(page));
}

/** @param {View} next */
function show(next) {
  withdrawQuestion();
  view = next;
  document.title = `${next.name} · Seawall`;
  byId("view").replaceChildren(next.element);
  paint();
  scrollTo({ top: 0 });
  document.querySelector("h1")?.focus({ preventScroll: true });
}

function paint() {
  paintHeader();
  view?.paint?.();
  paintProblems(session?.fleet, view?.oldness?.());
}

function paintHeader() {
  const [section = ""] = place(), status = session?.fleet.status.value, admin = session?.admin;
  /** @param {string} label @param {boolean} wanted */
  const link = (label, wanted, name = label.toLowerCase()) => (wanted || section === name) && navLink(label, `#/${name}`, section === name, `nav-${name}`);
  byId("sections").hidden = !session;
  render(byId("sections"),
    navLink("Rooms", "#/", !["buffers", "workloads", "traffic"].includes(section), "nav-rooms"),
    link("Traffic", true), link("Workloads", Boolean(status?.workloads.length)), link("Buffers", Boolean(status?.buffers.length)));
  render(byId("account"),
    admin && html("span", { id: "whoami" }, admin.anonymous ? "Read only" : `${admin.name} (${admin.role})`),
    admin && (admin.anonymous
      ? html("button", { id: "sign-in", type: "button", onclick: () => askForToken("") }, "Sign in")
      : html("button", { id: "sign-out", type: "button", onclick: signOut }, "Sign out")));
}

byId("zone").textContent = `Times are in your time zone, ${zone}.`;
ignoreDoubleTaps();
addEventListener("hashchange", route);
// Figures also grow old while no answer comes, or while the tab is asleep.
document.addEventListener("visibilitychange", paint);
setInterval(paint, 1000);
setInterval(() => session && identify(), IDENTIFY_EVERY_MS);
identify();
