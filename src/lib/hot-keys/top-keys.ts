import { CountMinSketch } from './count-min-sketch.js';
import { aged, fading, highest, MEMORY_MS, RANKED_KEYS, type Ranking } from './ranking.js';

/** By then the counts have decayed to almost nothing. */
const FORGOTTEN_AFTER_MS = 20 * MEMORY_MS;

/** This instance's ranking. The sketch counts every key, but only the top keys' names are kept. */
export class TopKeys {
  ranking: Ranking = { total: 0, rates: [] };
  /** It is large, so only a cache that is being read has one. */
  private sketch: CountMinSketch | undefined;
  private undecayedMs = 0;

  /** Decays the counts by `elapsedMs`, then counts each of the keys as `weight` reads. */
  count(keys: string[], weight: number, elapsedMs: number): void {
    // An idle cache does not pay for the decay of every cell. Its next reads catch up on it.
    this.undecayedMs += elapsedMs;
    if (keys.length > 0) {
      (this.sketch ??= new CountMinSketch()).scale(fading(this.undecayedMs));
      this.undecayedMs = 0;
    } else if (this.undecayedMs > FORGOTTEN_AFTER_MS) this.sketch = undefined;
    const { total, rates } = aged(this.ranking, elapsedMs);
    const candidates = new Map(rates);
    const lowest = rates.length < RANKED_KEYS ? 0 : rates.at(-1)![1];
    // With this step size, the count of a key that is read r times a second settles at r.
    const step = weight / (MEMORY_MS / 1000);
    for (const [key, times] of tally(keys)) {
      const rate = this.sketch!.add(key, times * step);
      if (rate > lowest) candidates.set(key, rate);
    }
    this.ranking = { total: total + keys.length * step, rates: highest(candidates) };
  }
}

/** A sample is mostly a few hot keys, and each of them should be hashed only once. */
function tally(keys: string[]): Map<string, number> {
  const times = new Map<string, number>();
  for (const key of keys) times.set(key, (times.get(key) ?? 0) + 1);
  return times;
}
