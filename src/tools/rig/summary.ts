import type { Sample } from './load.js';

export interface Summary {
  requests: number;
  /** The share answered 200, from 0 to 1. */
  okShare: number;
  statuses: Record<string, number>;
  details: Record<string, number>;
  p50Ms: number;
  p99Ms: number;
  maxMs: number;
}

export function summarise(samples: Sample[]): Summary {
  const statuses = tally(samples.map(({ status }) => status));
  const latencies = samples.map(({ latencyMs }) => latencyMs);
  return {
    requests: samples.length,
    okShare: (statuses[200] ?? 0) / samples.length,
    statuses,
    details: tally(samples.map(({ detail }) => detail)),
    p50Ms: quantile(latencies, 0.5),
    p99Ms: quantile(latencies, 0.99),
    maxMs: quantile(latencies, 1),
  };
}

/** By nearest rank, so it is always a value that was measured. NaN when there is none. */
export function quantile(values: number[], share: number): number {
  const sorted = Float64Array.from(values).sort();
  return sorted[Math.max(0, Math.ceil(share * sorted.length) - 1)] ?? NaN;
}

/** How often each value occurs. */
export function tally(values: (string | number | undefined)[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const value of values) if (value !== undefined) counts[value] = (counts[value] ?? 0) + 1;
  return counts;
}
