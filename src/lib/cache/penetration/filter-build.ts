import { randomUUID } from 'node:crypto';
import type { Script } from '../../redis/script.js';
import { chunks } from '../../support/chunks.js';
import type { BloomFilter } from './bloom-filter.js';
import { ABANDON, CLAIM, CREATE, FEED, RENEW, SWAP } from './bloom-filter.scripts.js';
import type { FilterBackend } from './filter.options.js';

const LOCK_MS = 5000;
/** Each script holds Redis for a few milliseconds. */
const KEYS_PER_SCRIPT = 250;
const MIN_CAPACITY = 10_000;

export type BuildOutcome = { kind: 'built'; keys: number } | { kind: 'busy' };

export interface BuildPlan {
  epoch: string;
  backend: FilterBackend;
  falsePositiveRate: number;
  pages(): AsyncIterable<string[]>;
}

/** The textbook optimum, in whole bytes. */
function sizeFor(capacity: number, rate: number): { bits: number; hashes: number } {
  const bits = Math.ceil((-capacity * Math.log(rate)) / Math.LN2 ** 2 / 8) * 8;
  return { bits, hashes: Math.max(1, Math.round((bits / capacity) * Math.LN2)) };
}

/**
 * Builds a filter beside the live one, then swaps it in. The new filter exists before the scan
 * starts, so a key is either committed in time to be scanned, or added to it by its writer.
 */
export async function buildFilter(filter: BloomFilter, plan: BuildPlan): Promise<BuildOutcome> {
  const lock = [randomUUID(), LOCK_MS];
  const step = async (script: Script<0 | 1>, ...args: (string | number)[]): Promise<void> => {
    if (!(await filter.eval(script, [...lock, ...args]))) throw new Error('its lock was lost');
  };
  if (!(await filter.eval(CLAIM, [...lock, plan.epoch]))) return { kind: 'busy' };
  try {
    let keys = 0;
    for await (const page of plan.pages()) {
      keys += page.length;
      await step(RENEW);
    }
    const { backend, falsePositiveRate: rate } = plan;
    const capacity = Math.max(MIN_CAPACITY, 2 * keys);
    await step(
      CREATE,
      ...Object.entries({ backend, rate, capacity, ...sizeFor(capacity, rate) }).flat(),
    );

    let last = '';
    for await (const page of plan.pages()) {
      for (const some of chunks(page, KEYS_PER_SCRIPT)) await step(FEED, ...some);
      last = page.at(-1) ?? last;
    }
    await step(SWAP, last);
    return { kind: 'built', keys };
  } catch (error) {
    await filter.eval(ABANDON, lock).catch(() => undefined);
    throw error;
  }
}
