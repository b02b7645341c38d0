import type { Session } from '../database/transaction-runner.js';
import type { Caches } from './caches.js';
import type { Change } from './change.js';

/** An open transaction, and the keys that it will invalidate if it commits. */
export class Transaction {
  readonly changes: Change[] = [];
  readonly manager: Session['manager'];

  constructor(
    private readonly session: Session,
    private readonly caches: Caches,
  ) {
    this.manager = session.manager;
  }

  /** Call it for every row that is created, changed or deleted. Nothing happens before COMMIT. */
  invalidate(cache: string, ...keys: (string | number | bigint)[]): void {
    const parseKey = this.caches.keyParser(cache);
    this.changes.push({ cache, keys: keys.map((key) => parseKey(String(key))) });
  }

  /** Runs `work` under a savepoint. If it throws, its rows and its invalidations are undone. */
  async transaction<T>(work: (tx: Transaction) => Promise<T>): Promise<T> {
    const nested = new Transaction(this.session, this.caches);
    const result = await this.session.savepoint(() => work(nested));
    this.changes.push(...nested.changes);
    return result;
  }
}
