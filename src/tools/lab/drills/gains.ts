import type { MixFigures } from './mixed-workload.js';

type Figures = Omit<MixFigures, 'reads'>;

/** A change counts when it is both this share of the larger figure and this much. Less is noise. */
const FIGURES = [
  { key: 'queries', share: 0.1, least: 20, down: 'fewer queries', up: 'more queries' },
  { key: 'errors', share: 0.5, least: 5, down: 'fewer errors', up: 'more errors' },
  { key: 'p99Ms', share: 0.5, least: 20, down: 'lower p99', up: 'higher p99' },
  { key: 'stale', share: 0.5, least: 3, down: 'fewer stale answers', up: 'more stale answers' },
] as const;

/** What a rung gains over the one below it, and what it costs. */
export function describeGain(below: Figures, rung: Figures): string {
  const changed = FIGURES.filter(({ key, share, least }) => {
    const change = Math.abs(rung[key] - below[key]);
    return change >= least && change >= share * Math.max(rung[key], below[key]);
  });
  const gains = changed.filter(({ key }) => rung[key] < below[key]).map(({ down }) => down);
  const costs = changed.filter(({ key }) => rung[key] > below[key]).map(({ up }) => up);
  const gained = gains.join(', ') || 'gains nothing here';
  return costs.length > 0 ? `${gained}; ${costs.join(', ')}` : gained;
}
