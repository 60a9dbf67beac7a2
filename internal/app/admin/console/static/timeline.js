// Keeps the readings of the last two minutes, and makes series of them. Nothing is made up for a time without a reading.

export const SPAN_MS = 120_000;
// Readings that are further apart than this have a gap between them.
const GAP_MS = 6000;
// A growth is measured over about this time, so that a reading that comes late makes no spike.
const GROWTH_MS = 5000;

/** @typedef {{at: number, value: number}[][]} Series holds stretches of points, with a gap between each two. */

/** @template T */
export class Timeline {
  /** @type {{at: number, reading: T | undefined}[]} */
  #samples = [];

  /** @param {number} at @param {T | undefined} reading undefined for a time at which nothing is known */
  add(at, reading) {
    const last = this.#samples.at(-1);
    if (last && at <= last.at && (reading || !last.reading)) return;
    this.#samples = [...this.#samples.filter((sample) => sample.at > at - SPAN_MS), { at: Math.max(at, last?.at ?? 0), reading }];
  }

  /** @param {(reading: T) => number | false | undefined} read gives no number where the figure is unknown or old @returns {Series} */
  level(read) {
    /** @type {Series} */
    const stretches = [];
    let last = -Infinity;
    for (const { at, reading } of this.#samples) {
      const value = reading && read(reading);
      if (typeof value !== "number") {
        last = -Infinity;
        continue;
      }
      if (at - last > GAP_MS) stretches.push([]);
      stretches[stretches.length - 1].push({ at, value });
      last = at;
    }
    return stretches;
  }

  /**
   * Returns a counter's growth a second. It is never measured across a gap, or across a fall, as at a restart.
   * @param {(reading: T) => number | false | undefined} read
   * @returns {Series}
   */
  growth(read) {
    return this.level(read).map((stretch) => {
      let from = 0;
      return stretch.flatMap(({ at, value }, i) => {
        if (i > 0 && value < stretch[i - 1].value) from = i;
        while (from + 1 < i && at - stretch[from + 1].at >= GROWTH_MS) from++;
        const seconds = (at - stretch[from].at) / 1000;
        return seconds < 0.5 ? [] : { at, value: (value - stretch[from].value) / seconds };
      });
    }).filter((stretch) => stretch.length > 0);
  }
}

/** Returns a series' present value, unless it ends in a gap. @param {Series} series */
export function latest(series) {
  const point = series.at(-1)?.at(-1);
  return point && Date.now() - point.at < GAP_MS ? point.value : undefined;
}
