import type { Connection, QueryResult } from '../database/adapter.js';
import type { Ambient } from '../support/ambient.js';
import { Turns } from '../support/turns.js';
import type { Caches } from './caches.js';
import type { Change } from './change.js';
import type { WatchedTable } from './rows/watch.js';
import type { WatchedTables } from './rows/watched-tables.js';

/** The part of a `defineCache` result that a write needs. */
export interface NamedCache<Key> {
  readonly name: string;
  readonly key: { format(key: Key): string };
}

/**
 * An open transaction, and what it will invalidate if it commits. Nothing happens before COMMIT.
 */
export class Transaction {
  readonly changes: Change[] = [];
  /** The tags of the rows that it changed in watched tables. */
  readonly rowTags = new Set<string>();
  private readonly nested = new Turns();

  constructor(
    readonly connection: Connection,
    private readonly caches: Pick<Caches, 'keyParser'>,
    private readonly tables: Pick<WatchedTables, 'tagsOfChange'>,
    private readonly ambient: Ambient<Transaction>,
  ) {}

  /** TypeORM's manager for this transaction. With a pool, use `query` and `execute`. */
  get manager(): Connection['manager'] {
    return this.connection.manager;
  }

  /** Gives the rows of a statement. Write parameters as your driver does: `?`, or `$1`. */
  query<Row = Record<string, unknown>>(sql: string, parameters?: unknown[]): Promise<Row[]> {
    return this.connection.query(sql, parameters);
  }

  /** Like `query`, but it also tells how many rows the statement matched, and MySQL's new id. */
  execute<Row = Record<string, unknown>>(
    sql: string,
    parameters?: unknown[],
  ): Promise<QueryResult<Row>> {
    return this.connection.execute(sql, parameters);
  }

  /** Call it for every key whose row is created, changed or deleted. */
  invalidate(cache: string, ...keys: (string | number | bigint)[]): void;
  invalidate<Key>(cache: NamedCache<Key>, ...keys: NoInfer<Key>[]): void;
  invalidate(cache: string | NamedCache<unknown>, ...keys: unknown[]): void {
    const { name, key } =
      typeof cache === 'string' ? { name: cache, key: { format: String } } : cache;
    const parseKey = this.caches.keyParser(name);
    this.changes.push({ cache: name, keys: keys.map((one) => parseKey(key.format(one))) });
  }

  /** For a table with `recordedBy: 'app'`. Each row should hold the columns in `by`. */
  inserted<Row>(table: WatchedTable<Row>, ...rows: Partial<NoInfer<Row>>[]): void {
    for (const after of rows) this.addTags(this.tables.tagsOfChange(table, { after }));
  }

  /** Read `before` under a row lock. `after` is the new row, or only the columns that were set. */
  updated<Row>(
    table: WatchedTable<Row>,
    before: Partial<NoInfer<Row>>,
    after: Partial<NoInfer<Row>>,
  ): void {
    // An entity that was changed in place has lost its old values.
    this.addTags(this.tables.tagsOfChange(table, before === after ? undefined : { before, after }));
  }

  deleted<Row>(table: WatchedTable<Row>, ...rows: Partial<NoInfer<Row>>[]): void {
    for (const before of rows) this.addTags(this.tables.tagsOfChange(table, { before }));
  }

  /** For a statement whose rows you do not know. All that depends on the table is reloaded. */
  changedAll(table: WatchedTable): void {
    this.addTags(this.tables.tagsOfChange(table));
  }

  /** Runs `work` under a savepoint. If it throws, its rows and its invalidations are undone. */
  transaction<T>(work: (tx: Transaction) => Promise<T>): Promise<T> {
    // The caller may already be inside one of this transaction's savepoints. Nest under that one,
    // because in this transaction's queue the caller would wait for itself.
    const innermost = this.ambient.find((open) => open.connection === this.connection) ?? this;
    if (innermost !== this) return innermost.transaction(work);
    // Run them one at a time, because savepoints on one connection cannot be undone separately.
    return this.nested.take(() => this.underSavepoint(work));
  }

  /**
   * Runs `work` with this as the current transaction, and waits for nested ones that it started.
   */
  enter<T>(work: (tx: Transaction) => Promise<T>): Promise<T> {
    return this.ambient.run(this, async () => {
      try {
        return await work(this);
      } finally {
        await this.nested.allDone();
      }
    });
  }

  private async underSavepoint<T>(work: (tx: Transaction) => Promise<T>): Promise<T> {
    const nested = new Transaction(this.connection, this.caches, this.tables, this.ambient);
    const result = await this.connection.transaction(() => nested.enter(work));
    for (const change of nested.changes) this.changes.push(change);
    this.addTags(nested.rowTags);
    return result;
  }

  private addTags(tags: Iterable<string>): void {
    for (const tag of tags) this.rowTags.add(tag);
  }
}
