import type { EntityManager } from 'typeorm';
import type { CacheRegistry } from '../cache/cache-registry.js';
import type { Change } from './change.js';

/** An open transaction, and the keys that it will invalidate if it commits. */
export class Transaction {
  readonly changes: Change[] = [];

  constructor(
    readonly manager: EntityManager,
    private readonly caches: CacheRegistry,
  ) {}

  /** Call it for every row that is created, changed or deleted. Nothing happens before COMMIT. */
  invalidate(cache: string, ...keys: (string | number | bigint)[]): void {
    const { parseKey } = this.caches.get(cache);
    this.changes.push({ cache, keys: keys.map((key) => parseKey(String(key))) });
  }

  /** Runs `work` under a savepoint. If it throws, its rows and its invalidations are undone. */
  async transaction<T>(work: (tx: Transaction) => Promise<T>): Promise<T> {
    const nested = new Transaction(this.manager, this.caches);
    const result = await this.manager.transaction(() => work(nested));
    this.changes.push(...nested.changes);
    return result;
  }
}
