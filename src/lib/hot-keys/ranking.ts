// From one instance's reads to its ranking: `ReadSample`, then `TopKeys` with its `CountMinSketch`.
import { crc32 } from 'node:zlib';

/** A read's weight falls by a factor of e in this time, so the rates reflect recent seconds. */
export const MEMORY_MS = 5000;
/**
 * Twice `MAX_HOT_KEYS`, because a key that ranks 150th on every instance may still be in the top
 * 100 of the fleet.
 */
export const RANKED_KEYS = 200;
const FORGOTTEN_BELOW_PER_SECOND = 0.01;

/** Reads per second: of all keys together, and of those read most, highest first. */
export interface Ranking {
  total: number;
  rates: [key: string, perSecond: number][];
}

/**
 * A random sample of the keys that are read. Adding to it is the only work that hot key detection
 * does during a request.
 *
 * It uses reservoir sampling (Vitter's algorithm R), so every read has the same chance to be in the
 * sample. Keeping the first reads, the last reads or every nth read would favour bursts, or a
 * client that reads in cycles.
 */
export class ReadSample {
  private keys: string[] = [];
  private reads = 0;

  constructor(private readonly size: number) {}

  add(key: string): void {
    const earlier = this.reads++;
    const slot = earlier < this.size ? earlier : Math.floor(Math.random() * this.reads);
    if (slot < this.size) this.keys[slot] = key;
  }

  /** Empties the sample. Each of its keys stands for `weight` reads. */
  take(): { keys: string[]; weight: number } {
    const { keys, reads } = this;
    this.keys = [];
    this.reads = 0;
    return { keys, weight: reads / Math.max(1, keys.length) };
  }
}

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

const WIDTH_BITS = 14;
/** Multiply-shift hashing: each odd multiplier scatters the keys over one row in its own way. */
const MULTIPLIERS = [0x9e3779b1, 0x85ebca6b, 0xc2b2ae35, 0x27d4eb2f];

/**
 * Estimates counts for any number of keys in 256 KiB (Cormode and Muthukrishnan, 2005). A key has
 * one cell in each row, and shares those cells with other keys. So the smallest of its cells may be
 * above its true count, but never below it.
 */
export class CountMinSketch {
  private readonly cells = new Float32Array(MULTIPLIERS.length << WIDTH_BITS);

  /** Gives the key's new estimate. */
  add(key: string, amount: number): number {
    const hash = crc32(key);
    const own = MULTIPLIERS.map(
      (multiplier, row) =>
        (row << WIDTH_BITS) + (Math.imul(hash, multiplier) >>> (32 - WIDTH_BITS)),
    );
    const estimate = amount + own.reduce((least, at) => Math.min(least, this.cells[at]!), Infinity);
    // A cell that is above the estimate counts other keys, and raising it would only add error.
    for (const at of own) this.cells[at] = Math.max(this.cells[at]!, estimate);
    return estimate;
  }

  scale(factor: number): void {
    for (let at = 0; at < this.cells.length; at++) this.cells[at]! *= factor;
  }
}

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

function fading(elapsedMs: number): number {
  return Math.exp(-elapsedMs / MEMORY_MS);
}

function highest(rates: Map<string, number>): Ranking['rates'] {
  return [...rates]
    .filter(([, rate]) => rate >= FORGOTTEN_BELOW_PER_SECOND)
    .sort(([, a], [, b]) => b - a)
    .slice(0, RANKED_KEYS);
}

/** Gives the ranking as it would be after `ageMs` with no further reads. */
export function aged({ total, rates }: Ranking, ageMs: number): Ranking {
  const factor = fading(ageMs);
  return { total: total * factor, rates: rates.map(([key, rate]) => [key, rate * factor]) };
}

export function merge(rankings: Ranking[]): Ranking {
  const sums = new Map<string, number>();
  for (const { rates } of rankings) {
    for (const [key, rate] of rates) sums.set(key, (sums.get(key) ?? 0) + rate);
  }
  return { total: rankings.reduce((sum, { total }) => sum + total, 0), rates: highest(sums) };
}
