// Answers the challenge that a room sets before it gives a place. The waiting page and client.js
// import this module when they meet one. For a proof of work, it also runs as its own worker.

/** @typedef {{password: string, iterations: number, range: number, targets: string[]}} Puzzle */
/** @typedef {{site_key: string, cdata: string, script: string}} Widget */
/**
 * @typedef {object} SolveOptions
 * @property {HTMLElement | null} [element] Where to show the progress, or Turnstile's widget.
 * @property {(share: number) => void} [onProgress] Is told how much of the work is done, from 0 to 1.
 * @property {AbortSignal} [signal]
 */

/** This many hashes are asked of the browser at once, which spares most of the cost of each call. */
const BATCH = 50;
/** A ticket must join within two minutes, so a widget is given up after that long. */
const WIDGET_TIMEOUT_MS = 110_000;

/**
 * @param {{work?: Puzzle, turnstile?: Widget}} challenge as the answer to a poll has it
 * @param {SolveOptions} options
 * @returns {Promise<string>} the value for Seawall-Proof
 */
export async function solve({ work, turnstile }, { element, onProgress, signal }) {
  if (turnstile) return showWidget(turnstile, element, signal);
  if (!work || !globalThis.crypto?.subtle) throw new Error("Seawall: a proof of work needs a page that is served over HTTPS");
  const bar = element?.appendChild(document.createElement("progress"));
  bar?.setAttribute("aria-label", document.title);
  /** @param {number} share */
  const report = (share) => {
    if (bar) bar.value = share;
    onProgress?.(share);
  };
  try {
    // A shop's Content-Security-Policy may forbid the worker. The browser hashes on another thread even then.
    return (await searchInWorker(work, report, signal)) ?? (await search(work, report, signal));
  } finally {
    bar?.remove();
  }
}

/**
 * Finds the number behind each target.
 * @param {Puzzle} puzzle
 * @param {(share: number) => void} report
 * @param {AbortSignal} [signal]
 * @returns {Promise<string>}
 */
async function search({ password, iterations, range, targets }, report, signal) {
  /** @type {number[]} */
  const numbers = [];
  const bytes = new TextEncoder();
  const key = await crypto.subtle.importKey("raw", bytes.encode(password), "PBKDF2", false, ["deriveBits"]);
  for (const [piece, target] of targets.entries()) {
    const wanted = (target.match(/../g) ?? []).map((pair) => parseInt(pair, 16));
    for (let from = 0; numbers.length === piece; from += BATCH) {
      signal?.throwIfAborted();
      if (from >= range) throw new Error("Seawall: the puzzle has no solution");
      const hashes = await Promise.all(Array.from({ length: BATCH }, (_, i) =>
        crypto.subtle.deriveBits({ name: "PBKDF2", hash: "SHA-256", salt: bytes.encode(`${piece}.${from + i}`), iterations }, key, 8 * wanted.length)));
      const found = hashes.findIndex((hash) => new Uint8Array(hash).every((byte, i) => byte === wanted[i]));
      if (found >= 0) numbers.push(from + found);
      if (found >= 0 || from % (10 * BATCH) === 0) report((found >= 0 ? piece + 1 : piece + from / range) / targets.length);
    }
  }
  return numbers.join(".");
}

/**
 * @param {Puzzle} puzzle
 * @param {(share: number) => void} report
 * @param {AbortSignal} [signal]
 * @returns {Promise<string | undefined>} nothing, if no worker can be had
 */
async function searchInWorker(puzzle, report, signal) {
  // A worker must come from the page's own origin.
  const own = import.meta.url, isLocal = new URL(own).origin === globalThis.location?.origin;
  const url = isLocal ? own : URL.createObjectURL(new Blob([`import ${JSON.stringify(own)}`], { type: "text/javascript" }));
  /** @type {Worker | undefined} */
  let worker;
  try {
    const started = (worker = new Worker(url, { type: "module", name: "seawall-work" }));
    return await new Promise((resolve) => {
      started.onmessage = ({ data }) => (typeof data === "number" ? report(data) : resolve(data));
      started.onerror = () => resolve(undefined);
      signal?.addEventListener("abort", () => resolve(undefined));
      started.postMessage(puzzle);
    });
  } catch {
    return undefined;
  } finally {
    worker?.terminate();
    if (!isLocal) URL.revokeObjectURL(url);
  }
}

if (!globalThis.document && globalThis.self?.name === "seawall-work") {
  onmessage = async ({ data }) => postMessage(await search(data, (share) => postMessage(share)).catch(() => undefined));
}

/**
 * Returns Turnstile's API, which the shop's page may have loaded already.
 * @param {string} src
 * @returns {Promise<{render: (box: HTMLElement, options: object) => string, remove: (id: string) => void}>}
 */
async function loadTurnstile(src) {
  if (!Reflect.get(globalThis, "turnstile")?.render) {
    const script = document.head.appendChild(Object.assign(document.createElement("script"), { src }));
    await new Promise((resolve, reject) => {
      script.onload = resolve;
      script.onerror = () => reject(new Error("Seawall: Turnstile cannot be loaded"));
      setTimeout(script.onerror, 20_000);
    }).finally(() => script.remove());
  }
  return Reflect.get(globalThis, "turnstile");
}

/**
 * @param {Widget} widget
 * @param {HTMLElement | null} [element] without one, the widget floats over the page
 * @param {AbortSignal} [signal]
 * @returns {Promise<string>} its token
 */
async function showWidget({ site_key, cdata, script }, element, signal) {
  const api = await loadTurnstile(script), box = (element ?? document.body).appendChild(document.createElement("div"));
  if (!element) Object.assign(box.style, { position: "fixed", left: "50%", top: "50%", transform: "translate(-50%, -50%)", zIndex: "2147483647" });
  let id = "";
  try {
    return await new Promise((resolve, reject) => {
      /** @param {unknown} cause @returns {boolean} true, which tells Turnstile that its error has been handled */
      const fail = (cause) => {
        reject(new Error("Seawall: Turnstile gave no token", { cause }));
        return true;
      };
      signal?.throwIfAborted();
      signal?.addEventListener("abort", fail);
      setTimeout(fail, WIDGET_TIMEOUT_MS, "timeout");
      id = api.render(box, {
        sitekey: site_key, cData: cdata, action: "seawall", retry: "never", "response-field": false,
        size: element && element.clientWidth < 300 ? "compact" : "normal",
        callback: resolve, "error-callback": fail, "timeout-callback": fail, "unsupported-callback": fail,
      });
    });
  } finally {
    if (id) api.remove(id);
    box.remove();
  }
}
