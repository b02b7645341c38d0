import { LRUCache } from 'lru-cache';
import type { Stamp, Trust } from '../../changes/trust.js';
import { type Answer, type Copy, hit } from '../copies/answer.js';
import type { CacheSettings } from '../cache.definition.js';

/** Roughly what the objects around a body take. */
const OVERHEAD_BYTES = 500;
/** A budget of their own, so that a scan of missing keys cannot evict anything real. */
const MAX_ABSENT_MARKERS = 10_000;

interface LocalCopy extends Copy {
  /** Made once, so that a hit allocates nothing. */
  answer: Answer;
  checkAgainAt: number;
  stamp: Stamp;
  from: 'redis' | 'origin';
  /** When it would last have been loaded, had there been no trust. */
  loadedIfUntrusted: Stamp;
}

/** Copies in this process. One that is no longer fresh stays, as a fallback, until it is evicted. */
export class LocalCache {
  /** Hits that would have been loads without trust, when a copy lasts only for the bound. */
  loadsSparedByTrust = 0;
  private readonly found: LRUCache<string, LocalCopy>;
  private readonly absent = new LRUCache<string, LocalCopy>({ max: MAX_ABSENT_MARKERS });

  constructor(
    private readonly settings: CacheSettings,
    private readonly trust: Trust,
  ) {
    this.found = new LRUCache({
      maxSize: settings.localMaxBytes,
      sizeCalculation: ({ content }) =>
        OVERHEAD_BYTES + (content.kind === 'found' ? Buffer.byteLength(content.body) : 0),
    });
  }

  /** The copy, if it may be served unmarked. */
  fresh(key: string, now: number): Answer | undefined {
    const copy = this.found.get(key) ?? this.absent.get(key);
    if (!copy || !this.isFresh(copy, now)) return undefined;
    if (!this.trust.isRecent(copy.loadedIfUntrusted, now)) {
      copy.loadedIfUntrusted = this.trust.stamp();
      this.loadsSparedByTrust++;
    }
    return copy.answer;
  }

  /** The copy that `fresh` would give, without counting as a use of it. */
  inspect(key: string, now: number): Pick<LocalCopy, 'content' | 'stamp'> | undefined {
    const copy = this.found.peek(key) ?? this.absent.peek(key);
    return copy && this.isFresh(copy, now) ? copy : undefined;
  }

  keys(): string[] {
    return [...this.absent.keys(), ...this.found.keys()];
  }

  lastKnown(key: string, now: number): Copy | undefined {
    const copy = this.found.peek(key) ?? this.absent.peek(key);
    return copy && now < copy.usableUntil ? copy : undefined;
  }

  /** The copy keeps the lifetime that it came with. */
  keep(key: string, copy: Copy, stamp: Stamp, from: LocalCopy['from']): void {
    const { content, freshUntil, usableUntil } = copy;
    const checkAgainAt = Math.min(freshUntil, stamp.at + this.settings.localTtlMs);
    const answer = hit(copy, 'local');
    const [here, other] =
      content.kind === 'found' ? [this.found, this.absent] : [this.absent, this.found];
    other.delete(key);
    here.set(key, {
      content,
      freshUntil,
      usableUntil,
      answer,
      checkAgainAt,
      stamp,
      from,
      loadedIfUntrusted: stamp,
    });
  }

  delete(key: string): void {
    this.found.delete(key);
    this.absent.delete(key);
  }

  stats(): { entries: number; bytes: number; absentMarkers: number } {
    const { size: entries, calculatedSize: bytes } = this.found;
    return { entries, bytes, absentMarkers: this.absent.size };
  }

  private isFresh({ checkAgainAt, stamp, from }: LocalCopy, now: number): boolean {
    if (now >= checkAgainAt) return false;
    if (this.trust.current(now)) return this.trust.covers(stamp, now);
    return from === 'origin' && this.trust.isRecent(stamp, now);
  }
}
