import { Injectable } from '@nestjs/common';
import type { Executor } from '../../database/adapter.js';
import { Database } from '../../database/database.js';
import {
  HostStatements,
  type HostTransaction,
  type Statement,
} from '../../database/host-statements.js';
import { tablesBelow } from '../../database/tables/cascades.js';
import { OnceLog } from '../../support/once-log.js';
import { Freshness } from '../freshness.js';
import { Outbox } from '../outbox.js';
import { wideTagOf } from '../tags.js';
import { tableTag } from './row-tags.js';
import type { PlannedTable, WatchPlan } from './watch-plan.js';
import { WatchedTables } from './watched-tables.js';
import { type Write, writeOf } from './written-tables.js';

/** What one transaction has done to watched tables. */
interface Notes {
  /** The tables that it wrote, and that have no triggers. */
  written: Set<string>;
  /** Whether it has tags that only the outbox knows of. */
  hasUnnamedTags: boolean;
  /** The wide tags of the tables whose changes the app has recorded in it. */
  recorded: Set<string>;
}

/**
 * Notices this instance's writes to watched tables, for two reasons. A trigger's tags reach us only
 * with the next heartbeat, so reads after such a write must wait for one. And a write that nothing
 * recorded would leave lists stale, so it is recorded here, for the whole table.
 */
@Injectable()
export class OwnWrites {
  private readonly notes = new WeakMap<HostTransaction, Notes>();
  private readonly log = new OnceLog('Writes');

  constructor(
    private readonly database: Database,
    private readonly statements: HostStatements,
    private readonly tables: WatchedTables,
    private readonly outbox: Outbox,
    private readonly freshness: Freshness,
  ) {
    statements.onStatement((statement) => this.notice(statement));
  }

  /** The app has put these tags into the transaction's outbox row. */
  noteRecorded(connection: Executor, tags: Iterable<string>): void {
    const { recorded } = this.notesOf(this.statements.transactionOn(connection)!, connection);
    for (const tag of tags) recorded.add(wideTagOf(tag));
  }

  /** Call it when the app has written through a pool whose statements Breakwater cannot see. */
  noteUnheard(): void {
    this.freshness.noteOwnWrite();
  }

  private notice({ sql, connection, transaction }: Statement): Promise<void> | undefined {
    const { plan } = this.tables;
    const write = plan && writeOf(sql);
    if (!write) return undefined;
    const tables = tablesOf(write, plan);
    if (tables.length === 0 && !write.writesMore) return undefined;
    // MySQL fires no trigger for a TRUNCATE, and commits it even if the transaction rolls back.
    const standsAlone = write.verb === 'truncate' && this.database.dialect === 'mysql';
    const untold = tables
      .filter(({ recordedBy }) => recordedBy === 'app' || standsAlone)
      .map(({ name }) => name);
    if (!transaction || standsAlone) return this.afterAutocommit(connection, untold);
    const notes = this.notesOf(transaction, connection);
    for (const table of untold) notes.written.add(table);
    notes.hasUnnamedTags ||= untold.length < tables.length || write.writesMore;
    return undefined;
  }

  private notesOf(transaction: HostTransaction, connection: Executor): Notes {
    const known = this.notes.get(transaction);
    if (known) return known;
    const notes: Notes = { written: new Set(), recorded: new Set(), hasUnnamedTags: false };
    this.notes.set(transaction, notes);
    transaction.beforeCommit.push(() => {
      const untold = [...notes.written].filter((table) => !notes.recorded.has(tableTag(table)));
      notes.hasUnnamedTags ||= untold.length > 0;
      return this.recordWhole(connection, untold);
    });
    transaction.afterEnd.push((ending) => {
      if (ending === 'commit' && notes.hasUnnamedTags) this.freshness.noteOwnWrite();
    });
    return notes;
  }

  /** The write has committed, so a failure here must not reach its sender. */
  private async afterAutocommit(connection: Executor, untold: string[]): Promise<void> {
    // Do this before the first `await`. On a pool, the code that sent the write does not wait for
    // us.
    this.freshness.noteOwnWrite();
    await this.recordWhole(connection, untold).catch(() => undefined);
  }

  private async recordWhole(connection: Executor, tables: string[]): Promise<void> {
    for (const table of tables) {
      this.log.warn(
        `A write to ${table} was not recorded, so everything that depends on that table is ` +
          'reloaded. Outside a transaction, a crash could even lose it. Record it with ' +
          'tx.inserted, tx.updated, tx.deleted or tx.changedAll, or leave the table to triggers.',
      );
    }
    await this.outbox.add(connection, tables.map(tableTag));
    if (tables.length > 0) this.freshness.noteOwnWrite();
  }
}

function tablesOf({ verb, words }: Write, { tables, cascades }: WatchPlan): PlannedTable[] {
  // A table's name may start with its schema.
  const isNamed = (table: string): boolean =>
    words.includes(table.toLowerCase().split('.').at(-1)!);
  const deletes = verb === 'delete' || verb === 'replace';
  const below = cascades
    .filter(({ parent, onDelete }) => deletes && onDelete && isNamed(parent))
    .flatMap(({ child }) => [child, ...tablesBelow(child, cascades)]);
  return [...tables.values()].filter(
    ({ name, writtenAs }) => writtenAs.some(isNamed) || below.includes(name),
  );
}
