import type { MixFigures } from './mixed-workload.js';

type Counts = Pick<MixFigures, 'queries' | 'stale'>;

/** A change counts when it is both this share of the larger figure and this much. Less is noise. */
const QUERIES = { key: 'queries', share: 0.1, least: 20 } as const;
const STALE = { key: 'stale', share: 0.5, least: 3 } as const;

/** Errors and p99 are not here. Each rung is run once, and those two vary too much between runs. */
const EFFECTS = {
  'fewer queries': { ...QUERIES, sign: -1 },
  'more queries': { ...QUERIES, sign: 1 },
  'fewer stale answers': { ...STALE, sign: -1 },
  'more stale answers': { ...STALE, sign: 1 },
};

export type Effect = keyof typeof EFFECTS;

/**
 * What a rung changed, compared with the one below it. Only the effects that its defence can cause
 * are named, because any other change is chance.
 */
export function describeGain(below: Counts, rung: Counts, possible: Effect[]): string {
  const seen = possible.filter((effect) => {
    const { key, share, least, sign } = EFFECTS[effect];
    const change = sign * (rung[key] - below[key]);
    return change >= least && change >= share * Math.max(rung[key], below[key]);
  });
  return seen.join(', ') || 'no clear change here';
}
