// Asks before something that cannot be undone.
import { byId } from "./dom.js";

const dialog = /** @type {HTMLDialogElement} */ (byId("question"));
byId("question-no").addEventListener("click", () => dialog.close());
byId("question-yes").addEventListener("click", () => dialog.close("yes"));

/**
 * Resolves to whether the user has agreed.
 * @param {string} question
 * @param {string} consequence
 * @param {string} yes the label of the button that agrees
 * @returns {Promise<boolean>}
 */
export async function ask(question, consequence, yes) {
  if (dialog.open) return false;
  byId("question-title").textContent = question;
  byId("question-text").textContent = consequence;
  byId("question-yes").textContent = yes;
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((closed) => dialog.addEventListener("close", closed, { once: true }));
  return dialog.returnValue === "yes";
}

/** Answers an open question with no. */
export const withdrawQuestion = () => dialog.close();
