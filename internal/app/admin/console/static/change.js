// Makes a change, and tells the user how far it has come: sent, saved, and in force on every replica.
import { asFailure, call } from "./api.js";
import { byId } from "./dom.js";
import { count } from "./format.js";

/** @import { InForce } from "../types.js" */
/** @typedef {"sending" | "saved" | "in-force" | "unconfirmed" | "failed"} State */

// Good news goes away by itself, so that it does not stand beside a later change by someone else.
const GOOD_NEWS_MS = 10_000;
const RECHECK_MS = 2000, MAX_CHECKS = 45;

const outcome = byId("outcome"), dismiss = byId("outcome-close");
/** The number of the change that the outcome speaks of. */
let current = 0;

/** Hides the outcome, and any later news of the same change. */
export function dismissOutcome() {
  current++;
  outcome.removeAttribute("data-open");
  dismiss.hidden = true;
}
dismiss.addEventListener("click", dismissOutcome);

/** @param {State} state @param {string} text */
function show(state, text) {
  const words = byId("outcome-text");
  if (words.textContent !== text) words.textContent = text;
  Object.assign(outcome.dataset, { state, open: "" });
  dismiss.hidden = false;
}

/**
 * Resolves once the change is saved, to the API's answer, or to undefined if it has failed.
 * @template T
 * @param {() => Promise<T>} send
 * @param {(answer: T) => string} describe says what has been done, in a sentence
 * @returns {Promise<T | undefined>}
 */
export async function change(send, describe) {
  current++;
  show("sending", "Sending the change…");
  let answer;
  try {
    answer = await send();
  } catch (error) {
    const { status, message } = asFailure(error);
    current++;
    if (status === 507) show("unconfirmed", message);
    else if (status === 0) show("failed", `${message} The change may or may not have been made, so check before you try again.`);
    else show("failed", status < 500 ? `Nothing was changed. ${message}` : message);
    return undefined;
  }
  // Good news must not hide the failure of a change that was made meanwhile.
  if (outcome.dataset.state !== "failed" || !outcome.hasAttribute("data-open")) followUp(++current, describe(answer));
  return answer;
}

/** @param {number} number @param {string} done */
async function followUp(number, done) {
  show("saved", `${done} Waiting for every replica to confirm…`);
  for (let checks = 0; checks < MAX_CHECKS && number === current; checks++) {
    const [state, text] = await call("in-force").then(judge, () => judge(undefined));
    if (number !== current) return;
    show(state, `${done} ${text}`);
    await new Promise((wake) => setTimeout(wake, state === "in-force" ? GOOD_NEWS_MS : RECHECK_MS));
    if (state === "in-force" && number === current) dismissOutcome();
  }
}

/** @param {InForce | undefined} fleet @returns {[State, string]} */
function judge(fleet) {
  if (!fleet) return ["unconfirmed", "It is saved, but whether every replica has it cannot be checked."];
  const { replicas, behind, silent } = fleet;
  if (!behind && !silent) return ["in-force", replicas > 1 ? `It is in force on all ${replicas} replicas.` : "It is in force."];
  return ["unconfirmed", [
    behind && `${behind} of ${count(replicas, "replica")} ${behind === 1 ? "has" : "have"} not confirmed it yet.`,
    silent && `${count(silent, "replica")} went silent in the last minute, and may not have it.`,
  ].filter(Boolean).join(" ")];
}
