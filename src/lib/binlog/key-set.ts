import type { Change } from '../core/log/change.js';
import { MAX_TAGS_PER_CACHE, wideTagOf } from '../core/log/tags.js';

/**
 * With more changed keys than this, the whole cache is invalidated. That is quicker than deleting
 * each key, and the keys need not be kept in memory.
 */
const MAX_KEYS_PER_CACHE = 10_000;

/** Any key of this cache may have changed, and the binlog cannot say which. */
export interface Gap {
  cache: string;
  cause: string;
}

/** Changed keys of one cache, and the tags of the same rows, which invalidate cached lists. */
export interface LoggedChange extends Change {
  rowTags: string[];
}

/** What some transactions changed. A cache is in one of the lists, never in both. */
export interface Batch {
  changes: LoggedChange[];
  gaps: Gap[];
}

/** Changed keys by cache, without repeats. A cache that has a gap keeps no keys. */
export class KeySet {
  private readonly changes = new Map<string, { keys: Set<string>; rowTags: Set<string> }>();
  private readonly gaps = new Map<string, Gap>();

  get isEmpty(): boolean {
    return this.gaps.size === 0 && this.changes.size === 0;
  }

  hasGap(cache: string): boolean {
    return this.gaps.has(cache);
  }

  add({ changes, gaps }: Batch): void {
    for (const gap of gaps) this.addGap(gap);
    for (const change of changes) this.addKeys(change);
  }

  addKeys({ cache, keys, rowTags }: LoggedChange): void {
    if (this.hasGap(cache)) return;
    const known = this.changes.get(cache) ?? { keys: new Set(), rowTags: new Set() };
    for (const key of keys) known.keys.add(key);
    for (const tag of rowTags) known.rowTags.add(tag);
    if (known.rowTags.size > MAX_TAGS_PER_CACHE)
      known.rowTags = new Set([...known.rowTags].map(wideTagOf));
    this.changes.set(cache, known);
    if (known.keys.size <= MAX_KEYS_PER_CACHE) return;
    this.addGap({ cache, cause: `more than ${MAX_KEYS_PER_CACHE} rows changed at once` });
  }

  addGap(gap: Gap): void {
    this.changes.delete(gap.cache);
    this.gaps.set(gap.cache, gap);
  }

  /** A cache's row tags are removed only with its last key, since we do not know each tag's key. */
  deleteKeys(changes: Change[]): void {
    for (const { cache, keys } of changes) {
      const known = this.changes.get(cache)?.keys;
      for (const key of keys) known?.delete(key);
      if (known?.size === 0) this.changes.delete(cache);
    }
  }

  /** Leaves the set empty. */
  take(): Batch {
    const changes = [...this.changes].map(([cache, { keys, rowTags }]) => ({
      cache,
      keys: [...keys],
      rowTags: [...rowTags],
    }));
    const gaps = [...this.gaps.values()];
    this.changes.clear();
    this.gaps.clear();
    return { changes, gaps };
  }
}
