import type { Freshness } from '../log/freshness.js';
import type { Reader } from '../log/reader.js';
import type { CacheSettings } from '../../caches/cache.definition.js';
import { type Answer, type Copy, hit } from '../copies/copy.js';
import { bytesOf, type Memory, type Shelf } from '../copies/memory.js';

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
  private readonly found: Shelf<LocalCopy>;
  private readonly absent: Shelf<LocalCopy>;

  constructor(
    private readonly settings: CacheSettings,
    private readonly freshness: Freshness,
    memory: Memory,
  ) {
    this.found = memory.shelf({ maxBytes: settings.localMaxBytes });
    this.absent = memory.shelf({ maxItems: MAX_ABSENT_MARKERS });
  }

  /** The copy, if it may be served unmarked. */
  fresh(key: string, reader: Reader): LocalCopy | undefined {
    const copy = this.found.get(key) ?? this.absent.get(key);
    return copy && this.passes(copy, copy.askRedisAt, reader) ? copy : undefined;
  }

  /** The copy that `fresh` would give, without counting as a use of it. */
  inspect(key: string, now: number): Copy | undefined {
    const copy = this.peek(key);
    const reader = this.freshness.clientReader('bounded', now);
    return copy && this.passes(copy, copy.askRedisAt, reader) ? copy : undefined;
  }

  /** The copy, if it passes the check and the entry that it came from would still be fresh. */
  withinEntryLifetime(key: string, reader: Reader): Copy | undefined {
    const copy = this.peek(key);
    return copy && this.passes(copy, copy.freshUntil, reader) ? copy : undefined;
  }

  lastKnown(key: string, now: number): Copy | undefined {
    const copy = this.peek(key);
    return copy && now < copy.usableUntil ? copy : undefined;
  }

  keys(): string[] {
    return [...this.absent.keys(), ...this.found.keys()];
  }

  /** The copy keeps the lifetime that it came with. */
  keep(key: string, copy: Copy, now: number): void {
    const { content, freshUntil, usableUntil, stamp, tags, queriedAt } = copy;
    const [here, other] =
      content.kind === 'found' ? [this.found, this.absent] : [this.absent, this.found];
    other.delete(key);
    // Field by field, so that all copies have one shape in V8, which keeps a hit fast.
    const local = {
      content,
      freshUntil,
      usableUntil,
      stamp,
      tags,
      queriedAt,
      passedUnder: undefined,
      answer: hit(copy, 'local'),
      askRedisAt: Math.min(freshUntil, now + this.settings.localTtlMs),
    };
    here.set(key, local, sizeOf(copy));
  }

  delete(key: string): void {
    this.found.delete(key);
    this.absent.delete(key);
  }

  stats(): { entries: number; bytes: number; absentMarkers: number } {
    const { size: entries, bytes } = this.found;
    return { entries, bytes, absentMarkers: this.absent.size };
  }

  private peek(key: string): LocalCopy | undefined {
    return this.found.peek(key) ?? this.absent.peek(key);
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
