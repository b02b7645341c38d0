import { Injectable } from '@nestjs/common';
import { CacheRegistry } from '../caches/cache-registry.js';
import type { Change } from '../core/log/tags.js';
import type { RowChange } from '../rows/selectors.js';
import type { WatchedTable } from '../rows/watch.js';
import { Transaction } from '../transactions/transaction.js';
import type { Transactions } from '../transactions/transactions.js';
import type { Connection } from '../stores/database/adapter.js';
import { Savepoints } from '../stores/database/savepoints.js';
import { Ambient } from '../support/ambient.js';

/** A class without its private members. A stand-in that implements it cannot miss a new method. */
export type Public<Class> = { [Name in keyof Class]: Class[Name] };

type Work<T> = (tx: Transaction) => T | Promise<T>;

/** An insert has only `after`, a delete only `before`, and `changedAll` neither. */
export interface RecordedRow extends RowChange {
  table: WatchedTable;
}

/**
 * `Transactions` in a unit test. Work that throws leaves nothing in its lists, as after a rollback.
 */
@Injectable()
export class TestTransactions implements Public<Transactions> {
  /** One item for each `tx.invalidate`, with the keys as text. */
  readonly invalidated: Change[] = [];
  /** What `tx.inserted`, `tx.updated`, `tx.deleted` and `tx.changedAll` were told. */
  readonly recorded: RecordedRow[] = [];
  private manager: object = missingManager();
  private readonly ambient = new Ambient<Transaction>();

  constructor(private readonly caches: CacheRegistry) {}

  get isOpen(): boolean {
    return this.ambient.current !== undefined;
  }

  /**
   * Sets the object that `run` gives its work as `tx.manager`. `tx.query` and `tx.execute` call
   * that object's methods of the same names.
   */
  useManager(manager: object): void {
    this.manager = manager;
  }

  run<T>(work: (tx: Transaction) => Promise<T>): Promise<T> {
    return this.ambient.current?.transaction(work) ?? this.within(this.manager, work);
  }

  /** Does nothing, because a unit test has no cached copies. */
  noteWrite(): void {}

  async within<T>(manager: object, work: Work<T>): Promise<T> {
    const connection = standIn(manager as Connection['manager']);
    // Each row's tag is its place in this list. A savepoint that is undone drops its tags, so
    // the tags that are left at the end name the rows that count.
    const rows: RecordedRow[] = [];
    const tagsOfChange = (table: WatchedTable, change?: RowChange): string[] => [
      String(rows.push({ table, ...change }) - 1),
    ];
    // A test may write to a cache that it has not declared.
    const keyParser = (name: string): ((raw: string) => string) =>
      this.caches.find(name)?.parseKey ?? String;

    const savepoints = new Savepoints(connection);
    const tx = new Transaction(
      connection,
      { get: (name) => ({ parseKey: keyParser(name) }) },
      { tagsOfChange },
      this.ambient,
      savepoints,
    );
    const value = await tx.enter(async () => work(tx)).finally(() => savepoints.end());
    this.invalidated.push(...tx.changes);
    this.recorded.push(...rows.filter((_row, place) => tx.rowTags.has(String(place))));
    return value;
  }
}

function standIn(manager: Connection['manager']): Connection {
  const fake = manager as unknown as Connection;
  return {
    dialect: 'mysql',
    manager,
    query: (...statement) => fake.query(...statement),
    execute: (...statement) => fake.execute(...statement),
    transaction: (work) => work(),
    intercept: () => undefined,
    driver: manager,
  };
}

/**
 * A manager whose methods throw an error that says what to do. `undefined` would give only a
 * TypeError.
 */
function missingManager(): object {
  const refuse = (): never => {
    throw new Error(
      'This test has no tx.manager. Give one with module.get(TestTransactions).useManager(…).',
    );
  };
  // Tools such as Jest's printer look for symbols, and `await` looks for `then`.
  return new Proxy(
    {},
    { get: (_, name) => (typeof name === 'symbol' || name === 'then' ? undefined : refuse) },
  );
}
