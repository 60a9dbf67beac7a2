/** A Store keeps named strings, for all tabs and across reloads where the browser allows that. */
export class Store {
  #prefix;
  /** @type {Map<string, string>} Holds what no storage would take. */
  #memory = new Map();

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
