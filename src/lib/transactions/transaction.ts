import type { Connection, QueryResult } from '../stores/database/adapter.js';
import type { Part, Savepoints } from '../stores/database/savepoints.js';
import type { Ambient } from '../support/ambient.js';
import type { Change } from '../core/log/tags.js';
import type { WatchedTable } from '../rows/watch.js';
import type { WatchedTables } from '../rows/watched-tables.js';

/** The part of a `defineCache` result that a write needs. */
export interface NamedCache<Key> {
  readonly name: string;
  readonly key: { format(key: Key): string };
}

/** Finds a cache by its name, and throws if there is none. */
export interface KeyParsers {
  get(name: string): { parseKey: (raw: string) => string };
}

/**
 * An open transaction, and what it will invalidate if it commits. Nothing happens before COMMIT.
 */
export class Transaction {
  readonly changes: Change[] = [];
  /** The tags of the rows that it changed in watched tables. */
  readonly rowTags = new Set<string>();
  /** The outer transaction, once this one's savepoint has been released. */
  private keptBy: Transaction | undefined;

  constructor(
    readonly connection: Connection,
    private readonly caches: KeyParsers,
    private readonly tables: Pick<WatchedTables, 'tagsOfChange'>,
    private readonly ambient: Ambient<Transaction>,
    private readonly savepoints: Savepoints,
    private readonly part: Part = savepoints.whole,
  ) {}

  /** TypeORM's manager for this transaction. With a pool, use `query` and `execute`. */
  get manager(): Connection['manager'] {
    return this.connection.manager;
  }

  /** False once its work, and all the work inside it, has ended. */
  get isOpen(): boolean {
    return this.part.isOpen;
  }

  /** Gives the rows of a statement. Write parameters as your driver does: `?`, or `$1`. */
  query<Row = Record<string, unknown>>(sql: string, parameters?: unknown[]): Promise<Row[]> {
    return this.savepoints.onBehalfOf(this.part, () => this.connection.query(sql, parameters));
  }

  /** Like `query`, but it also tells how many rows the statement matched, and MySQL's new id. */
  execute<Row = Record<string, unknown>>(
    sql: string,
    parameters?: unknown[],
  ): Promise<QueryResult<Row>> {
    return this.savepoints.onBehalfOf(this.part, () => this.connection.execute(sql, parameters));
  }

  /** Call it for every key whose row is created, changed or deleted. */
  invalidate(cache: string, ...keys: (string | number | bigint)[]): void;
  invalidate<Key>(cache: NamedCache<Key>, ...keys: NoInfer<Key>[]): void;
  invalidate(cache: string | NamedCache<unknown>, ...keys: unknown[]): void {
    const { name, key } =
      typeof cache === 'string' ? { name: cache, key: { format: String } } : cache;
    const { parseKey } = this.caches.get(name);
    this.addChange({ cache: name, keys: keys.map((one) => parseKey(key.format(one))) });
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
    // The caller may already be inside one of this transaction's savepoints. It nests under that.
    const { connection, caches, tables, ambient, savepoints } = this;
    const outer = ambient.find((tx) => tx.isOpen && tx.connection === connection) ?? this.heir;
    return savepoints.inside(outer.part, 'savepoint', async (part, keep) => {
      const inner = new Transaction(connection, caches, tables, ambient, savepoints, part);
      const result = await inner.enter(work);
      await keep();
      for (const change of inner.changes) outer.addChange(change);
      outer.addTags(inner.rowTags);
      inner.keptBy = outer;
      return result;
    });
  }

  /** Runs `work` with this as the current transaction, and waits for inner ones that it started. */
  enter<T>(work: (tx: Transaction) => Promise<T>): Promise<T> {
    return this.ambient.run(this, () => this.part.run(() => work(this)));
  }

  /** Runs `work` as more of this transaction's own work. The transaction waits for it. */
  join<T>(work: (tx: Transaction) => Promise<T>): Promise<T> {
    return this.part.waitFor(work(this));
  }

  /** Code may keep using `tx` after its savepoint was released. It then writes in the outer one. */
  private get heir(): Transaction {
    return this.keptBy?.heir ?? this;
  }

  private addChange(change: Change): void {
    this.heir.changes.push(change);
  }

  private addTags(tags: Iterable<string>): void {
    for (const tag of tags) this.heir.rowTags.add(tag);
  }
}
