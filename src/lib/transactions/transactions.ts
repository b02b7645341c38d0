import { Injectable } from '@nestjs/common';
import type { Connection } from '../stores/database/adapter.js';
import { Savepoints } from '../stores/database/savepoints.js';
import type { TransactionOptions } from '../stores/database/transaction-runner.js';
import type { HostTransaction } from '../host/hearing.js';
import { HostStatements } from '../host/host-statements.js';
import { Ambient } from '../support/ambient.js';
import { CacheRegistry } from '../caches/cache-registry.js';
import { tagsOfWrite, WritePath } from '../core/write.js';
import { Outbox } from '../core/log/outbox.js';
import { type EndCommit, PendingWrites } from '../core/log/pending-writes.js';
import { OwnWrites } from '../rows/own-writes.js';
import { WatchedTables } from '../rows/watched-tables.js';
import { Transaction } from './transaction.js';

type Work<T> = (tx: Transaction) => Promise<T>;

/**
 * How an app writes. A new transaction takes the steps of `core/write.ts`. This class adds what
 * happens inside a transaction that is already open, whether Breakwater or the app opened it.
 */
@Injectable()
export class Transactions {
  private readonly ambient = new Ambient<Transaction>();
  private readonly savepoints = new WeakMap<Connection, Savepoints>();

  constructor(
    private readonly writes: WritePath,
    private readonly statements: HostStatements,
    private readonly outbox: Outbox,
    private readonly pending: PendingWrites,
    private readonly ownWrites: OwnWrites,
    private readonly caches: CacheRegistry,
    private readonly tables: WatchedTables,
  ) {}

  /** Whether the caller is inside a transaction that Breakwater can see. */
  get isOpen(): boolean {
    return (this.ambient.current ?? this.statements.ambientManager) !== undefined;
  }

  /**
   * Runs `work` in a transaction, again after a deadlock, and invalidates what it named. Inside
   * another transaction it joins that one, under a savepoint.
   */
  async run<T>(work: Work<T>, options?: TransactionOptions): Promise<T> {
    // The host's transaction comes first, because its repositories write there.
    const { ambientManager } = this.statements;
    if (ambientManager) return this.within(ambientManager, (tx) => tx.transaction(work));
    const outer = this.ambient.find((tx) => tx.isOpen);
    if (outer) return outer.transaction(work);

    const { value } = await this.writes.write(async (connection) => {
      const savepoints = new Savepoints(connection);
      this.savepoints.set(connection, savepoints);
      const tx = new Transaction(connection, this.caches, this.tables, this.ambient, savepoints);
      const value = await tx.enter(work);
      this.noteRecorded(tx);
      return { value, changes: tx.changes, rowTags: tx.rowTags };
    }, options);
    return value;
  }

  /**
   * Records what `work` names in a transaction that you opened. It counts if and when that commits.
   */
  async within<T>(
    manager: Connection['manager'],
    work: (tx: Transaction) => T | Promise<T>,
  ): Promise<T> {
    const connection = this.statements.connectionOf(manager);
    const transaction = this.statements.transactionOn(connection);
    if (!connection || !transaction) {
      throw new Error(
        "Transactions.within needs the manager of an open transaction on Breakwater's DataSource. " +
          'A change that is recorded apart from its rows is lost in a crash. Use Transactions.run.',
      );
    }
    const outer = this.ambient.find((tx) => tx.isOpen && tx.connection === connection);
    if (outer) return outer.join(async (tx) => work(tx));

    const savepoints = this.savepointsOf(transaction, connection);
    return savepoints.inside(savepoints.whole, 'joined', (part) => {
      const { caches, tables, ambient } = this;
      const tx = new Transaction(connection, caches, tables, ambient, savepoints, part);
      return this.runWithin(transaction, tx, async () => work(tx));
    });
  }

  /**
   * Makes this instance's next reads show a write that has just committed, and that a trigger has
   * recorded. It is needed only if the write went through a driver that Breakwater does not hear.
   */
  noteWrite(): void {
    this.ownWrites.noteUnheard();
  }

  private savepointsOf(host: HostTransaction, connection: Connection): Savepoints {
    const known = this.savepoints.get(connection);
    if (known) return known;
    const savepoints = new Savepoints(connection);
    this.savepoints.set(connection, savepoints);
    host.afterEnd.push(() => {
      this.savepoints.delete(connection);
      savepoints.end();
    });
    return savepoints;
  }

  private async runWithin<T>(host: HostTransaction, tx: Transaction, work: Work<T>): Promise<T> {
    const value = await tx.enter(work).catch(async (error: unknown) => {
      // The host may catch the error, and commit the rows that were written before it.
      await this.recordWithin(host, tx).catch(() => undefined);
      throw error;
    });
    await this.recordWithin(host, tx);
    return value;
  }

  private async recordWithin(host: HostTransaction, tx: Transaction): Promise<void> {
    // The pending write gets no outbox id, because the host may still roll back to an earlier
    // savepoint. The missing row would then look like a write that the database had lost.
    const { tags } = await this.outbox.add(tx.connection, tagsOfWrite(tx));
    // Only now, because the host may catch a failure of that INSERT, and still commit its rows.
    this.noteRecorded(tx);
    let endCommit: EndCommit | undefined;
    host.beforeCommit.push(async () => {
      endCommit = this.pending.beginCommit({ tags });
    });
    host.afterEnd.push((ending) => {
      endCommit?.('unknown');
      return ending === 'commit' ? this.writes.firstDelete(tx.changes) : undefined;
    });
  }

  private noteRecorded({ connection, rowTags }: Transaction): void {
    if (rowTags.size > 0) this.ownWrites.noteRecorded(connection, rowTags);
  }
}
