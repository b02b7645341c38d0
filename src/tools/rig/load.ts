import { setTimeout as sleep } from 'node:timers/promises';

export interface Sample {
  /** When the request was due, comparable with `Date.now()`. */
  atMs: number;
  latencyMs: number;
  /** 0 when no answer came. */
  status: number;
  detail?: string;
}

/** A load ends at whichever of its limits comes first. */
export interface Load {
  send: (index: number) => Promise<{ status: number; detail?: string }>;
  count?: number;
  durationMs?: number;
  signal?: AbortSignal;
}

/**
 * Sends at a fixed rate however slow the answers are, as independent users do. Latency counts from
 * when a request was due, so a stall is charged to every request that it delayed.
 */
export async function openLoop(load: Load & { perSecond: number }): Promise<Sample[]> {
  const startedAt = performance.now();
  const samples: Promise<Sample>[] = [];
  for (let index = 0; ; index++) {
    const offsetMs = (index * 1000) / load.perSecond;
    if (isOver(load, index, offsetMs)) return Promise.all(samples);
    const dueAt = startedAt + offsetMs;
    for (let now; (now = performance.now()) < dueAt;) await sleep(dueAt - now);
    samples.push(measure(load, index, dueAt));
  }
}

/** Keeps a fixed number of requests in flight: each answer sends the next. */
export async function closedLoop(load: Load & { concurrency: number }): Promise<Sample[]> {
  const startedAt = performance.now();
  const samples: Sample[] = [];
  let next = 0;
  const user = async (): Promise<void> => {
    while (!isOver(load, next, performance.now() - startedAt)) {
      const index = next++;
      samples[index] = await measure(load, index, performance.now());
    }
  };
  await Promise.all(Array.from({ length: load.concurrency }, user));
  return samples;
}

function isOver(load: Load, sent: number, elapsedMs: number): boolean {
  const { count = Infinity, durationMs = Infinity, signal } = load;
  return sent >= count || elapsedMs >= durationMs || signal?.aborted === true;
}

async function measure(load: Load, index: number, dueAt: number): Promise<Sample> {
  const { status, detail } = await load.send(index).catch(() => ({ status: 0, detail: undefined }));
  return {
    atMs: performance.timeOrigin + dueAt,
    latencyMs: performance.now() - dueAt,
    status,
    detail,
  };
}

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
