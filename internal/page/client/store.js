/** For this long, other tabs are warned that they may not see an entry yet. */
const NEWS_MS = 5000;
/** This bounds a tab's wait for such an entry, which may also have been removed since. */
const CATCH_UP_MS = 2000;

/** A Store keeps named strings, for all tabs and across reloads where the browser allows that. */
export class Store {
  #prefix;
  /** @type {Map<string, string>} Holds what no storage would take. */
  #memory = new Map();
  /** How many warnings of this tab's own are in force. */
  #announced = 0;

  /** @param {string} prefix what each key begins with */
  constructor(prefix) {
    this.#prefix = prefix;
  }

  /** @param {string} name @returns {string | null} */
  get(name) {
    const read = (/** @type {Storage} */ storage) => storage.getItem(this.#prefix + name);
    return this.#memory.get(name) ?? withStorage("sessionStorage", read) ?? withStorage("localStorage", read) ?? null;
  }

  /**
   * Keeps an entry in the most lasting place that takes it, and in no other.
   * @param {string} name
   * @param {string | null | undefined} value
   */
  set(name, value) {
    const key = this.#prefix + name;
    let kept = !value;
    for (const area of /** @type {const} */ (["localStorage", "sessionStorage"])) {
      if (value && !kept && withStorage(area, (storage) => (storage.setItem(key, value), true))) kept = true;
      else withStorage(area, (storage) => storage.removeItem(key));
    }
    if (value && !kept) this.#memory.set(name, value);
    else this.#memory.delete(name);
  }

  /**
   * Warns other tabs that there is a new entry. A browser may show them what was stored only
   * after a while, but it shows them a lock at once.
   * @returns {Promise<unknown>} resolves when they can see the warning
   */
  announce() {
    return new Promise((shown) => {
      const hold = async () => {
        this.#announced++;
        shown(undefined);
        await pause(NEWS_MS);
        this.#announced--;
      };
      Promise.resolve(globalThis.navigator?.locks?.request(`${this.#prefix}news`, { mode: "shared" }, hold)).then(shown, shown);
    });
  }

  /** Waits for one of these entries, if another tab has announced one. @param {string[]} names */
  async catchUp(...names) {
    const missing = () => !names.some((name) => this.get(name));
    if (!missing()) return;
    const locks = await globalThis.navigator?.locks?.query().catch(() => undefined);
    const warnings = locks?.held?.filter(({ name }) => name === `${this.#prefix}news`).length ?? 0;
    if (warnings <= this.#announced) return;
    for (const end = performance.now() + CATCH_UP_MS; missing() && performance.now() < end; ) await pause(50);
  }
}

/**
 * Uses a storage, which may be missing, forbidden or full.
 * @template T
 * @param {"localStorage" | "sessionStorage"} area
 * @param {(storage: Storage) => T} use
 * @returns {T | undefined} nothing, if that failed
 */
function withStorage(area, use) {
  try {
    return use(globalThis[area]);
  } catch {
    return undefined;
  }
}

/** @param {number} ms */
function pause(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
