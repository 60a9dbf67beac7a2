// Adds to the waiting page what a room with a challenge or lanes needs. page.js passes on the answer
// to each of its polls in the event "seawall", with its own functions that poll and that change the state.
(() => {
  /** @typedef {{answer: any, poll: (wasNew: boolean, headers: HeadersInit) => void, become: (standing: object) => void}} Polled */

  /** @param {(polled: Polled) => void} listener */
  const onAnswer = (listener) => document.addEventListener("seawall", (event) => listener(/** @type {CustomEvent} */ (event).detail));

  let proofSent = false;
  onAnswer(async ({ answer, poll, become }) => {
    const wasRefused = proofSent;
    proofSent = false;
    if (!answer.challenge) return;
    try {
      if (wasRefused) throw new Error("Seawall: the answer to the challenge was refused");
      const { solve } = await import(`${location.origin}/.seawall/challenge.js`);
      const proof = await solve(answer.challenge, { element: document.getElementById("seawall-challenge") });
      proofSent = true;
      poll(false, { "Seawall-Proof": proof });
    } catch (error) {
      console.error(error);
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
      // The ticket now holds the code, or a place in its lane.
      if (answer.state) return location.reload();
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
})();
