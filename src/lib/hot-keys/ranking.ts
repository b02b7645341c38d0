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

export function fading(elapsedMs: number): number {
  return Math.exp(-elapsedMs / MEMORY_MS);
}

export function highest(rates: Map<string, number>): Ranking['rates'] {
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
