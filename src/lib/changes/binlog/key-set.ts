import type { Change } from '../change.js';
import { GapError } from '../../database/binlog/binlog.errors.js';

/** Past this, a new epoch is quicker than deleting key by key, and needs no memory. */
const MAX_KEYS = 10_000;

/** Changed keys by cache, without repeats, and never more than `MAX_KEYS`. */
export class KeySet {
  private readonly byCache = new Map<string, Set<string>>();

  get size(): number {
    let size = 0;
    for (const keys of this.byCache.values()) size += keys.size;
    return size;
  }

  add(changes: Change[]): void {
    for (const { cache, keys } of changes) {
      const known = this.byCache.get(cache) ?? new Set();
      for (const key of keys) known.add(key);
      this.byCache.set(cache, known);
    }
    if (this.size > MAX_KEYS) throw new GapError(`more than ${MAX_KEYS} rows changed at once`);
  }

  delete(changes: Change[]): void {
    for (const { cache, keys } of changes) {
      for (const key of keys) this.byCache.get(cache)?.delete(key);
    }
  }

  /** Leaves the set empty. */
  take(): Change[] {
    const changes = [...this.byCache].map(([cache, keys]) => ({ cache, keys: [...keys] }));
    this.byCache.clear();
    return changes.filter(({ keys }) => keys.length > 0);
  }
}
