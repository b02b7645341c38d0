import type { Freshness } from '../log/freshness.js';
import type { Reader } from '../log/reader.js';
import { type Answer, type Copy, hit } from '../copies/copy.js';
import { bytesOf, type Shelf } from '../copies/memory.js';
import type { Read } from '../read-request.js';
import type { ReadSettings } from '../settings.js';
import type { Shared } from '../shared.js';

/** The approximate memory that a copy uses in addition to its text. */
const OVERHEAD_BYTES = 400;
const TAG_BYTES = 30;
/** Absent markers have their own limit, so that a scan of missing keys cannot evict real values. */
const MAX_ABSENT_MARKERS = 10_000;

export interface LocalCopy extends Copy {
  /** Built in advance, so that a hit does not have to allocate an answer. */
  answer: Answer;
  askRedisAt: number;
}

/** The copies in this process. An expired copy is kept as a fallback until it is evicted. */
export class LocalCache {
  /** How many keys the reads so far would have loaded if Redis had been down. */
  loadsWithoutRedis = 0;
  private readonly freshness: Freshness;
  private readonly found: Shelf<LocalCopy>;
  private readonly absent: Shelf<LocalCopy>;

  constructor(
    private readonly settings: Pick<ReadSettings, 'localMaxBytes' | 'localTtlMs'>,
    { freshness, memory }: Pick<Shared, 'freshness' | 'memory'>,
  ) {
    this.freshness = freshness;
    this.found = memory.shelf({ maxBytes: settings.localMaxBytes });
    this.absent = memory.shelf({ maxItems: MAX_ABSENT_MARKERS });
  }

  /** The copy, if it may be served unmarked. */
  fresh(id: string, reader: Reader): LocalCopy | undefined {
    const copy = this.found.get(id) ?? this.absent.get(id);
    return copy && this.passes(copy, copy.askRedisAt, reader) ? copy : undefined;
  }

  /** The copy that `fresh` would give, without counting as a use of it. */
  inspect(id: string, now: number): Copy | undefined {
    const copy = this.peek(id);
    const reader = this.freshness.clientReader('bounded', now);
    return copy && this.passes(copy, copy.askRedisAt, reader) ? copy : undefined;
  }

  /** The copy to serve if Redis is down: it passes the check, and its entry would still be fresh. */
  inPlaceOfRedis({ id, policy, reader }: Read): Copy | undefined {
    const copy = policy.localCache && this.peek(id);
    if (copy && this.passes(copy, copy.expiresAt, reader)) return copy;
    this.loadsWithoutRedis++;
    return undefined;
  }

  /** The copy, even if it is outdated, until its grace period ends. */
  lastKnown(id: string, now: number): Copy | undefined {
    const copy = this.peek(id);
    return copy && now < copy.usableUntil ? copy : undefined;
  }

  keys(): string[] {
    return [...this.absent.keys(), ...this.found.keys()];
  }

  /** The copy keeps the lifetime that it came with. */
  keep(id: string, copy: Copy, now: number): void {
    const { content, expiresAt, usableUntil, stamp, tags, queriedAt } = copy;
    const [here, other] =
      content.kind === 'found' ? [this.found, this.absent] : [this.absent, this.found];
    other.delete(id);
    // Field by field, so that all copies have one shape in V8, which keeps a hit fast.
    const local = {
      content,
      expiresAt,
      usableUntil,
      stamp,
      tags,
      queriedAt,
      passedUnder: undefined,
      answer: hit(copy, 'local'),
      askRedisAt: Math.min(expiresAt, now + this.settings.localTtlMs),
    };
    here.set(id, local, sizeOf(copy));
  }

  /** Gives the copy fewer tags, unless it has been replaced or dropped. */
  narrow(id: string, { content, queriedAt, tags }: Copy, now: number): void {
    const kept = this.peek(id);
    if (kept?.content === content && kept.queriedAt === queriedAt)
      this.keep(id, { ...kept, tags }, now);
  }

  delete(id: string): void {
    this.found.delete(id);
    this.absent.delete(id);
  }

  stats(): { entries: number; bytes: number; absentMarkers: number } {
    const { size: entries, bytes } = this.found;
    return { entries, bytes, absentMarkers: this.absent.size };
  }

  private peek(id: string): LocalCopy | undefined {
    return this.found.peek(id) ?? this.absent.peek(id);
  }

  private passes(copy: LocalCopy, until: number, reader: Reader): boolean {
    return reader.at < until && this.freshness.recheck(copy, reader);
  }
}

function sizeOf({ content, tags }: Copy): number {
  // A body from Redis is a slice of its entry, so it keeps a second copy of the tags alive.
  const ofTags = tags.reduce((sum, tag) => sum + TAG_BYTES + 2 * bytesOf(tag), 0);
  return OVERHEAD_BYTES + ofTags + (content.kind === 'found' ? bytesOf(content.body) : 0);
}
