import type { Copy, Lookup } from '../core/copies/copy.js';
import { bytesOf, type Shelf } from '../core/copies/memory.js';
import type { Freshness } from '../core/log/freshness.js';
import type { Reader } from '../core/log/reader.js';
import type { Read } from '../core/read-request.js';
import type { Shared } from '../core/shared.js';

const REMEMBERED_KEYS = 1000;
const MISS_BYTES = 80;

export type Miss =
  /** Redis held nothing: the key is new, or its entry was evicted, or it expired long ago. */
  | { reason: 'not-stored' }
  | { reason: 'expired' }
  /** A write named the key, or changed something that its value depends on. */
  | { reason: 'changed'; tag: string }
  /** Its copy is older than the epoch, or than what this instance remembers of the log. */
  | { reason: 'too-old-to-check' }
  | { reason: 'redis-unreachable' }
  /** The heartbeat has not shown all the writes that the read had to see. */
  | { reason: 'no-trust' }
  | { reason: 'not-cacheable'; cause: string };

/** Remembers why the latest keys were loaded, for a developer who expected a hit. */
export class Misses {
  private readonly last: Shelf<Miss>;
  /** Recently invalidated keys. Their copies were deleted, so nothing else shows why they miss. */
  private readonly invalidated: Shelf<true>;
  private readonly freshness: Freshness;
  private readonly hasRedis: boolean;

  constructor(
    private readonly tagsOf: (key: string) => string[],
    { freshness, memory, redis }: Shared,
  ) {
    this.hasRedis = redis.isConfigured;
    this.freshness = freshness;
    this.last = memory.shelf({ maxItems: REMEMBERED_KEYS });
    this.invalidated = memory.shelf({ maxItems: REMEMBERED_KEYS });
  }

  of(key: string): Miss | undefined {
    return this.last.peek(key);
  }

  noteInvalidated(key: string): void {
    this.invalidated.set(key, true);
  }

  noteNotCacheable(key: string, cause: string): void {
    this.last.set(key, { reason: 'not-cacheable', cause }, MISS_BYTES + bytesOf(cause));
  }

  /** For a read that is about to load its key. Background work has no flight, and is no miss. */
  note(read: Read): void {
    const lookup = read.flight?.lookup;
    if (!lookup) return;
    this.last.set(read.id, this.explain(read, lookup), MISS_BYTES);
    this.invalidated.delete(read.id);
  }

  private explain({ id: key, reader, oldCopy }: Read, lookup: Lookup): Miss {
    if (!this.freshness.trusts(reader)) return { reason: 'no-trust' };
    if (lookup.kind === 'current') return { reason: 'expired' };
    const failure = oldCopy && this.whyItFails(oldCopy, reader);
    if (failure) return failure;
    if (this.invalidated.peek(key)) return { reason: 'changed', tag: this.tagsOf(key)[0]! };
    if (!this.hasRedis) return { reason: oldCopy ? 'expired' : 'not-stored' };
    if (lookup.kind === 'unreachable') return { reason: 'redis-unreachable' };
    return { reason: 'not-stored' };
  }

  private whyItFails(copy: Copy, reader: Reader): Miss | undefined {
    const fails = (tags: string[]): boolean =>
      this.freshness.check({ ...copy, tags }, reader) !== 'current';
    if (fails([])) return { reason: 'too-old-to-check' };
    const tag = copy.tags.find((one) => fails([one]));
    return tag === undefined ? undefined : { reason: 'changed', tag };
  }
}
