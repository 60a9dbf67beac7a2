// Adds to the waiting page what a room with a challenge or lanes needs. page.js passes on the answer
// to each of its polls in the event "seawall", with its own functions that poll and that change the state.
(() => {
  /** @typedef {{answer: any, poll: (wasNew: boolean, headers: HeadersInit) => void, become: (standing: object) => void}} Polled */

  /** @param {(polled: Polled) => void} listener */
  const onAnswer = (listener) => document.addEventListener("seawall", (event) => {
    event.preventDefault();
    listener(/** @type {CustomEvent} */ (event).detail);
  });

  let proofSent = false, failures = 0;
  onAnswer(async ({ answer, poll, become }) => {
    const wasRefused = proofSent;
    proofSent = false;
    if (!answer.challenge) return;
    // A browser does not fetch a module again that has once failed, and this page's policy may be from before the room's challenge.
    if (failures >= 2) return location.reload();
    try {
      if (wasRefused) throw new Error("Seawall: the answer to the challenge was refused");
      const { solve } = await import(`${location.origin}/.seawall/challenge.js`);
      const proof = await solve(answer.challenge, { element: document.getElementById("seawall-challenge") });
      proofSent = true;
      poll(false, { "Seawall-Proof": proof });
    } catch (error) {
      console.error(error);
      failures++;
      become({ state: "challenge", failed: true, poll_seconds: 3 + 4 * Math.random() });
    }
  });

  /** Sends the code in a header, so that it stands in no URL, and so in no access log. @param {HTMLFormElement} form */
  function takeCodes(form) {
    const input = /** @type {HTMLInputElement} */ (form.elements.namedItem("code"));
    const alert = /** @type {HTMLElement} */ (form.querySelector("[role=alert]"));
    let sending = false;

    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      if (sending) return;
      sending = true;
      alert.textContent = "";
      // A header takes only ASCII. No code has any other character, once wide letters are made narrow.
      const code = input.value.normalize("NFKC").replace(/[\s\p{Dash}\p{Cf}]/gu, "").replace(/[^!-~]/g, "?") || "?";
      const ask = () => fetch(new URL("poll", form.action), { method: "POST", headers: { "Seawall-Code": code }, signal: AbortSignal.timeout?.(20000) })
        .then((response) => response.json())
        .catch(() => ({}));
      let answer = await ask();
      if (answer.state === "lapsed") answer = await ask();
      if (answer.state === "new") answer = await ask();
      // A browser that keeps no cookie is told so by the join URL.
      if (answer.state === "new") return form.submit();
      if (answer.state) {
        // The ticket now holds the code, or a place in its lane. The URL may still say that an earlier code was refused.
        if (location.pathname === new URL(form.action).pathname) history.replaceState(null, "", location.href.replace(/([?&])do=\w+&?/, "$1"));
        return location.reload();
      }
      alert.textContent = alert.dataset[answer.reason] ?? alert.dataset.failed ?? "";
      sending = false;
      input.focus();
    });

    onAnswer(({ answer }) => {
      form.hidden = Boolean(answer.lane) || ["admitted", "closed"].includes(answer.state);
      if (answer.code_refused || answer.reason === "code_invalid") alert.textContent = alert.dataset.code_invalid ?? "";
    });
  }

  const form = document.getElementById("seawall-code-form");
  if (form instanceof HTMLFormElement) takeCodes(form);
  // The page may be from a time when the room was closed, or had no lanes.
  else onAnswer(({ answer }) => answer.reason?.startsWith("code_") && location.reload());
})();
