export const SPAN_MS = 60_000;
const GAP_MS = 4000;

/** The last minute of statistics, as this page saw them. */
export class Timeline {
  #seen = [];

  add(stats) {
    const at = performance.now();
    this.#seen = [...this.#seen.filter((old) => at - old.at < SPAN_MS + GAP_MS), { at, stats }];
  }

  /**
   * Unbroken stretches of `{ x, value }`, where x runs from 0, a minute ago, to 1, now. A stretch
   * ends where `valueOf` gives null, or where the page heard nothing.
   */
  runs(valueOf) {
    const now = this.#seen.at(-1).at;
    const runs = [];
    let lastAt = -Infinity;
    for (const { at, stats } of this.#seen) {
      const value = valueOf(stats);
      if (value === null) {
        lastAt = -Infinity;
        continue;
      }
      if (at - lastAt > GAP_MS) runs.push([]);
      runs.at(-1).push({ x: 1 - (now - at) / SPAN_MS, value });
      lastAt = at;
    }
    return runs;
  }
}
