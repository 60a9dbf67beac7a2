// The view that asks for a token.
import { asFailure, call, keepToken } from "./api.js";
import { html } from "./dom.js";
import { field, form, hint, title } from "./parts.js";

/** @import { Admin } from "../types.js" */
/** @import { View } from "./page.js" */

/**
 * @param {string} why what to say at first, if the user has been signed out
 * @param {(admin: Admin) => void} done
 * @param {(() => void) | undefined} cancel is given if the console can be read without a token
 * @returns {View}
 */
export function signIn(why, done, cancel) {
  // The field has no name, so that no submission of the form could put it in a URL.
  const input = html("input", { id: "token", type: "password", required: true, autocomplete: "current-password", "aria-describedby": "sign-in-error" });
  const error = html("p", { id: "sign-in-error", class: "error", role: "alert" }, why);

  async function submit() {
    const token = input.value.trim(), wrong = "That token is not accepted.";
    error.textContent = "";
    if (!/^[ -~]+$/.test(token)) {
      error.textContent = wrong;
      return;
    }
    try {
      /** @type {Admin} */
      const admin = await call("whoami", { token });
      keepToken(token);
      done(admin);
    } catch (thrown) {
      const failure = asFailure(thrown);
      error.textContent = failure.status === 401 ? wrong : failure.message;
    }
  }

  return {
    name: "Sign in",
    element: form({ class: "card stack narrow" }, submit,
      title("Sign in"),
      field("Your token", input, hint("You get it from whoever runs Seawall. It is kept in this tab until you sign out or close the tab."), error),
      html("div", { class: "buttons" },
        html("button", { id: "sign-in-submit", class: "solid" }, "Sign in"),
        cancel && html("button", { id: "sign-in-cancel", type: "button", onclick: cancel }, "Cancel"))),
  };
}
