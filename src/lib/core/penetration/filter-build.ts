import { randomUUID } from 'node:crypto';
import { encodeStamp } from '../log/stamp.js';
import type { Script } from '../../stores/redis/script.js';
import { chunks } from '../../support/chunks.js';
import { asFiltered, type FilterStore } from './filter-store.js';
import { ABANDON, CLAIM, CREATE, FEED, RENEW, SWAP } from './filter-store.scripts.js';
import type { ExistingKeys } from './existing-keys.js';

const LOCK_MS = 5000;
/** With this many keys, one script blocks Redis for only a few milliseconds. */
const KEYS_PER_SCRIPT = 250;
const MIN_CAPACITY = 10_000;

export type FilterBackend = 'bitmap' | 'redis-bloom';

export interface FilterOptions {
  /** `bitmap` (default) works on any Redis. `redis-bloom` needs the `BF.*` commands. */
  backend?: FilterBackend;
  /** The false positive rate when the filter is full. Default 0.001. */
  falsePositiveRate?: number;
  /** A rebuild is the only way for a filter to forget deleted keys. Default 1 h. */
  rebuildEveryMs?: number;
}

export type BuildResult = { kind: 'built'; keys: number } | { kind: 'busy' };

/** The standard formulas for a Bloom filter's optimal size, rounded up to whole bytes. */
function sizeFor(capacity: number, rate: number): { bits: number; hashes: number } {
  const bits = Math.ceil((-capacity * Math.log(rate)) / Math.LN2 ** 2 / 8) * 8;
  return { bits, hashes: Math.max(1, Math.round((bits / capacity) * Math.LN2)) };
}

/**
 * Builds a filter beside the live one, then swaps it in. The stamp is taken before the scan, so a
 * key is either committed in time to be scanned, or is logged after the stamp.
 */
export async function buildFilter(
  filter: FilterStore,
  source: Pick<ExistingKeys, 'stamp' | 'pages' | 'loggedAfter'>,
  { backend, falsePositiveRate: rate }: Omit<Required<FilterOptions>, 'rebuildEveryMs'>,
  stopping?: AbortSignal,
): Promise<BuildResult> {
  const token = randomUUID();
  let steps = 0;
  const step = async (script: Script<0 | 1>, ...args: (string | number)[]): Promise<void> => {
    const done = await filter.eval(script, [token, LOCK_MS, steps++, ...args]);
    if (!done) throw new Error('its lock, or a part of its work, was lost');
  };
  const feed = async (keys: string[]): Promise<void> => {
    for (const some of chunks(asFiltered(keys), KEYS_PER_SCRIPT)) await step(FEED, ...some);
  };

  if (!(await filter.eval(CLAIM, [token, LOCK_MS, source.stamp.epoch]))) return { kind: 'busy' };
  try {
    let keys = 0;
    for await (const page of source.pages(stopping)) {
      keys += page.length;
      await step(RENEW);
    }
    const capacity = Math.max(MIN_CAPACITY, 2 * keys);
    await step(
      CREATE,
      ...Object.entries({ backend, rate, capacity, ...sizeFor(capacity, rate) }).flat(),
    );

    let { stamp } = source;
    let last = '';
    for await (const page of source.pages(stopping)) {
      await feed(page);
      last = page.at(-1) ?? last;
      // Add newly logged keys after each page. By the end of a long scan, the instance may have
      // forgotten the log rows from its start.
      for (const logged of source.loggedAfter(stamp)) {
        await feed(logged.keys);
        stamp = logged.stamp;
      }
    }
    await step(SWAP, encodeStamp(stamp), last);
    return { kind: 'built', keys };
  } catch (error) {
    await filter.eval(ABANDON, [token]).catch(() => undefined);
    throw error;
  }
}
