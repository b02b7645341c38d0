export const SPAN_MS = 60_000;
const GAP_MS = 4000;

/** The last minute of statistics, as this page saw them. */
export class Timeline {
  #seen = [];
  /** When each flush happened on this page's clock, by its time on Redis's. */
  #flushes = new Map();

  add(stats) {
    const at = performance.now();
    this.#seen = [...this.#seen.filter((old) => at - old.at < SPAN_MS + GAP_MS), { at, stats }];
    const flush = stats.lastFlush;
    if (flush && !this.#flushes.has(flush.at)) this.#flushes.set(flush.at, at - flush.agoMs);
  }

  /** The x of each flush of Redis in the last minute. */
  flushes() {
    return [...this.#flushes.values()].map((at) => this.#xOf(at)).filter((x) => x >= 0);
  }

  /**
   * Unbroken stretches of `{ x, value }`, where x runs from 0, a minute ago, to 1, now. A stretch
   * ends where `valueOf` gives null, or where the page heard nothing.
   */
  runs(valueOf) {
    const runs = [];
    let lastAt = -Infinity;
    for (const { at, stats } of this.#seen) {
      const value = valueOf(stats);
      if (value === null) {
        lastAt = -Infinity;
        continue;
      }
      if (at - lastAt > GAP_MS) runs.push([]);
      runs.at(-1).push({ x: this.#xOf(at), value });
      lastAt = at;
    }
    return runs;
  }

  #xOf(at) {
    return 1 - (this.#seen.at(-1).at - at) / SPAN_MS;
  }
}
