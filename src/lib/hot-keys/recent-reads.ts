import { highest, MEMORY_MS, type Ranking } from './ranking.js';

/**
 * The samples of the last few seconds, for display. The ranking that is used for warming decays all
 * keys at the same rate, so its shares stay the same long after the reads have stopped. A dashboard
 * has to show what is being read now.
 */
export class RecentReads {
  private samples: { at: number; keys: string[]; weight: number }[] = [];

  /** Each of the keys stands for `weight` reads. */
  add(keys: string[], weight: number, at: number): void {
    this.samples = this.samples.filter((sample) => at - sample.at < MEMORY_MS);
    if (keys.length > 0) this.samples.push({ at, keys, weight });
  }

  /** The ranking is computed on demand, so it costs nothing while nobody looks at it. */
  ranking(): Ranking {
    const rates = new Map<string, number>();
    let total = 0;
    for (const { keys, weight } of this.samples) {
      const step = weight / (MEMORY_MS / 1000);
      for (const key of keys) rates.set(key, (rates.get(key) ?? 0) + step);
      total += keys.length * step;
    }
    return { total, rates: highest(rates) };
  }
}
