import { Step } from '../support/tracing/step.js';
import type { Slot } from './avalanche/gate.js';
import type { Copy, Lookup } from './copies/copy.js';
import { CONSISTENCIES, type Consistency, type Reader } from './log/reader.js';
import type { Switches } from '../support/defences.js';

/**
 * All the reads of one request share a deadline of this many times `timeoutMs`. It is a little more
 * than one read may take, so that the last read still has time to find a copy.
 */
const REQUEST_SHARE = 1.1;

/** One read of one key, on its way along the read path. */
export interface Read {
  /** The key, and the caller's tenant if it has one. See `copies/entry-id.ts`. */
  readonly id: string;
  /** Which defences it uses. */
  readonly policy: ReadPolicy;
  /** Which writes it must see. */
  readonly reader: Reader;
  readonly trace: Step;
  /** Set if the caller's own code loads the value, as a decorated method does, and not a loader. */
  readonly handler?: object;
  /** From when the caller may have been reading rows that its `handler` puts into the value. */
  readonly callerBeganAt?: number;
  /** Set if this read is made inside another load. */
  readonly outer?: { slot?: Slot };
  /** Set if no client waits for it. It names the read's queue at the gate. */
  readonly background?: 'background' | 'audit';
  /** The flight that it has started or joined. */
  flight?: { detached: boolean; lookup?: Lookup };
  /** The copy that its load replaces. */
  oldCopy?: Copy;
}

export function backgroundRead(
  background: NonNullable<Read['background']>,
  id: string,
  policy: ReadPolicy,
  reader: Reader,
): Read {
  return { id, policy, reader, trace: Step.UNWATCHED, background };
}

/** How long the read may take. `timeoutMs` is `Infinity` unless the app has set it. */
export function timeLeftMs({ policy: { beganAt } }: Read, timeoutMs: number, now: number): number {
  const usedMs = beganAt === undefined ? 0 : now - beganAt;
  return Math.min(timeoutMs, Math.max(1, Math.round(timeoutMs * REQUEST_SHARE - usedMs)));
}

/** Defences against reads of keys that do not exist. */
export interface PenetrationDefences {
  /** Refuses keys that were never created, without asking the database. The cache needs `keys`. */
  bloomFilter: boolean;
  /** Remembers that the database had no such key. */
  cacheAbsent: boolean;
}

/** Defences against many readers that miss the same key at the same time. */
export interface BreakdownDefences {
  /** Readers in one process share one lookup. */
  singleFlight: boolean;
  /** Readers wait for the instance that holds the key's lease, instead of loading too. */
  lease: boolean;
}

/** Defences against many keys that miss at the same time. */
export interface AvalancheDefences {
  /** Entries stored together do not expire together. */
  jitter: boolean;
  /** Copies in this process answer hits, even while Redis is down. */
  localCache: boolean;
  /** Misses reach the database in batches, at a limited rate and concurrency. */
  gate: boolean;
}

export type ReadDefences = PenetrationDefences & BreakdownDefences & AvalancheDefences;

export interface ReadOptions {
  /** `strong` reflects every write that committed before the read. Default: that of the cache. */
  consistency?: Consistency;
  /**
   * For a request that reads several caches, one after another: its `performance.now()` on arrival.
   * Its reads then count their deadlines from that time, and strong ones share one heartbeat.
   */
  beganAt?: number;
  /** `false` makes no local copy. Use it for a scan, whose copies would push out the hot ones. */
  keepLocally?: boolean;
  /** `true` waits for the reload of an expired entry, whatever the cache's `strategy` is. */
  waitsIfExpired?: boolean;
}

export type ReadPolicy = ReadDefences & ReadOptions;

export const EVERY_DEFENCE: ReadDefences = {
  bloomFilter: true,
  cacheAbsent: true,
  singleFlight: true,
  lease: true,
  jitter: true,
  localCache: true,
  gate: true,
};

/** Every policy has these fields. On Node 20, `{ ...policy, field }` is 80 times slower if it adds one. */
const NO_OPTIONS: ReadOptions = {
  consistency: undefined,
  beganAt: undefined,
  keepLocally: undefined,
  waitsIfExpired: undefined,
};

/** The defences that were asked for, without those that are switched off. */
export function resolvePolicy(asked: Partial<ReadDefences>, switches: Switches): ReadPolicy {
  const policy = { ...EVERY_DEFENCE, ...NO_OPTIONS };
  for (const defence of Object.keys(EVERY_DEFENCE) as (keyof ReadDefences)[]) {
    policy[defence] = asked[defence] === true && switches.isOn(defence);
  }
  return policy;
}

/** The policy of a read that waits for no other reader's load. */
export function alone(policy: ReadPolicy): ReadPolicy {
  return { ...policy, singleFlight: false, lease: false };
}

/** A misspelt `strong` must not turn into a weaker read. */
export function checkedConsistency(given: Consistency | undefined): Consistency | undefined {
  if (given === undefined || CONSISTENCIES.includes(given)) return given;
  throw new Error(
    `consistency must be ${CONSISTENCIES.join(' or ')}, not ${JSON.stringify(given)}.`,
  );
}
