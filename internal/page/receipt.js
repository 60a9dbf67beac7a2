// Follows the receipt of a buffered write, and loads the page again once the write has finished.
// Until then it only polls, since a reload that fails leaves the browser's error page, and a
// reload that works makes a screen reader begin again.
(() => {
  /**
   * @typedef {object} Setup
   * @property {string} id the receipt's
   * @property {number} seconds the shortest pause before a poll
   * @property {Record<string, Record<string, string> | undefined>} looks the page's fields, by the state of an unfinished write
   * @property {string} reconnecting the status while polls fail
   */
  /** @type {Setup} */
  const setup = JSON.parse(document.currentScript?.dataset.setup ?? "");
  const loaded = Date.now();
  let timer = 0, failures = 0;

  /** @param {Record<string, string>} fields */
  function show(fields) {
    if (fields.state) document.documentElement.dataset.state = fields.state;
    if (fields.title) document.title = fields.title;
    for (const [name, value] of Object.entries(fields)) {
      const element = document.querySelector(`[data-seawall=${name}]`);
      // Writing the same text again would make a screen reader repeat it.
      if (element && element.textContent !== value) element.textContent = value;
      document.querySelector(`[data-seawall-if=${name}]`)?.toggleAttribute("hidden", !value);
    }
  }

  /** The pause grows with the wait, and its random part spreads a crowd out. @param {number} [atLeast] in seconds */
  function pollLater(atLeast = setup.seconds) {
    const seconds = Math.max(Math.min((Date.now() - loaded) / 4000, 8), atLeast);
    timer = setTimeout(poll, seconds * (1000 + 250 * Math.random()));
  }

  async function poll() {
    clearTimeout(timer);
    timer = 0;
    const answer = await fetch(`/.seawall/receipts/${setup.id}`, { signal: AbortSignal.timeout?.(20000) })
      .then((response) => response.json())
      .catch(() => null);
    const look = setup.looks[answer?.state];
    if (answer?.state) failures = 0;
    else if (++failures > 1) show({ status: setup.reconnecting });
    if (look) show(look);
    if (look || !answer?.state) pollLater(answer?.retry_after);
    else location.reload();
  }

  pollLater();
  // A phone stops the timers of a page that is not showing.
  document.addEventListener("visibilitychange", () => timer && !document.hidden && poll());
  addEventListener("online", () => timer && poll());
  // This hides the refresh that follows the script, and that is for a browser in which it does not run.
  if (document.readyState === "loading") document.write("<noscript>");
})();
