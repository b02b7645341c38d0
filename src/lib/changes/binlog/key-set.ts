import type { Change } from '../change.js';

/** Past this, reloading a cache is quicker than deleting key by key, and needs no memory. */
const MAX_KEYS_PER_CACHE = 10_000;

/** Any key of this cache may have changed, and the log cannot say which. */
export interface Gap {
  cache: string;
  cause: string;
}

/** What some transactions changed. A cache is in one of the lists, never in both. */
export interface Batch {
  changes: Change[];
  gaps: Gap[];
}

/** Changed keys by cache, without repeats. A cache that has a gap keeps no keys. */
export class KeySet {
  private readonly keys = new Map<string, Set<string>>();
  private readonly gaps = new Map<string, Gap>();

  get isEmpty(): boolean {
    return this.gaps.size === 0 && [...this.keys.values()].every(({ size }) => size === 0);
  }

  hasGap(cache: string): boolean {
    return this.gaps.has(cache);
  }

  add({ changes, gaps }: Batch): void {
    for (const gap of gaps) this.addGap(gap);
    for (const change of changes) this.addKeys(change);
  }

  addKeys({ cache, keys }: Change): void {
    if (this.hasGap(cache)) return;
    const known = this.keys.get(cache) ?? new Set();
    for (const key of keys) known.add(key);
    this.keys.set(cache, known);
    if (known.size <= MAX_KEYS_PER_CACHE) return;
    this.addGap({ cache, cause: `more than ${MAX_KEYS_PER_CACHE} rows changed at once` });
  }

  addGap(gap: Gap): void {
    this.keys.delete(gap.cache);
    this.gaps.set(gap.cache, gap);
  }

  deleteKeys(changes: Change[]): void {
    for (const { cache, keys } of changes) {
      for (const key of keys) this.keys.get(cache)?.delete(key);
    }
  }

  /** Leaves the set empty. */
  take(): Batch {
    const changes = [...this.keys].map(([cache, keys]) => ({ cache, keys: [...keys] }));
    const gaps = [...this.gaps.values()];
    this.keys.clear();
    this.gaps.clear();
    return { changes: changes.filter(({ keys }) => keys.length > 0), gaps };
  }
}
