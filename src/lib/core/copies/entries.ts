import type { CatchUp } from '../log/catch-up.js';
import type { Reader } from '../log/reader.js';
import type { Clock } from '../../support/clock.js';
import type { CacheSettings } from '../../caches/cache.definition.js';
import type { Copy } from './copy.js';
import { decodeEntry } from './entry-format.js';
import type { EntryReader } from './entry-reader.js';

/**
 * What Redis held for a key. `fill` is the hex token, if any, at the start of the stored value.
 * `Leases.take` uses it to see whether the entry has been replaced since this lookup.
 */
export type Lookup =
  /** It has passed the check. It may still have expired. */
  | { kind: 'current'; copy: Copy; fill: string }
  /** `copy` is there if Redis held one that did not pass. */
  | { kind: 'miss'; copy?: Copy; fill: string }
  | { kind: 'unreachable'; copy?: undefined };

/**
 * One cache's entries and absent markers in Redis. Redis is not trusted: it may have missed a
 * delete, or gone back to a snapshot. So every entry is checked against the log as it is read.
 */
export class EntryStore {
  constructor(
    private readonly settings: CacheSettings,
    private readonly values: EntryReader,
    private readonly queriedAt: (fill: string) => number,
    private readonly catchUp: CatchUp,
    private readonly clock: Clock,
  ) {}

  /** The name that the entries have in Redis. */
  get name(): string {
    return this.values.name();
  }

  async lookUp(key: string, reader: Reader): Promise<Lookup> {
    const askedAt = this.clock.now();
    const held = await this.values.read(key);
    if (!held) return { kind: 'unreachable' };
    const [value, ttlMs] = held;
    const entry = ttlMs > 0 && decodeEntry(value);
    if (!entry) return { kind: 'miss', fill: /^[0-9a-f]*/.exec(value)![0] };

    // The lifetime comes from the Redis key's TTL, so no two clocks are compared. It is counted
    // from before the command was sent, so that a local copy never outlives its entry.
    const usableUntil = askedAt + ttlMs;
    const copy: Copy = {
      content: entry.content,
      freshUntil: usableUntil - entry.graceMs,
      usableUntil,
      stamp: entry.stamp,
      tags: [...this.settings.tagsOf(key), ...entry.tags],
      queriedAt: this.queriedAt(entry.fill),
    };
    const passes = await this.catchUp.passes(copy, reader);
    return { kind: passes ? 'current' : 'miss', copy, fill: entry.fill };
  }
}
