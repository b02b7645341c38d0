import type { Freshness } from '../core/log/freshness.js';
import type { Reader } from '../core/log/reader.js';
import type { LocalCache } from '../core/avalanche/local-cache.js';
import { bytesOf, type Memory, type Shelf } from '../core/copies/memory.js';
import type { Copy } from '../core/copies/copy.js';
import type { Lookup } from '../core/copies/entries.js';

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

  constructor(
    private readonly tagsOf: (key: string) => string[],
    private readonly local: LocalCache,
    private readonly freshness: Freshness,
    memory: Memory,
  ) {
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

  /** For a read that is about to load its key. */
  note(key: string, reader: Reader, lookup: Lookup): void {
    this.last.set(key, this.explain(key, reader, lookup), MISS_BYTES);
    this.invalidated.delete(key);
  }

  private explain(key: string, reader: Reader, lookup: Lookup): Miss {
    if (!this.freshness.trusts(reader)) return { reason: 'no-trust' };
    if (lookup.kind === 'current') return { reason: 'expired' };
    const copy = lookup.copy ?? this.local.lastKnown(key, reader.at);
    const failure = copy && this.whyItFails(copy, reader);
    if (failure) return failure;
    if (this.invalidated.peek(key)) return { reason: 'changed', tag: this.tagsOf(key)[0]! };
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
