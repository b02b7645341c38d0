import { Injectable } from '@nestjs/common';
import type { Connection, Executor } from '../stores/database/adapter.js';
import { Database } from '../stores/database/database.js';
import { tablesBelow } from './catalog/cascades.js';
import type { HostTransaction, Session, Statement } from '../host/hearing.js';
import { HostStatements } from '../host/host-statements.js';
import { Relations } from '../host/relations.js';
import { currentRequest, type HostRequest } from '../host/requests.js';
import type { Meaning } from '../host/sql/meaning.js';
import { withDeadline } from '../support/deadline.js';
import { OnceLog } from '../support/logs.js';
import { Freshness } from '../core/log/freshness.js';
import { Outbox } from '../core/log/outbox.js';
import { wideTagOf } from '../core/log/tags.js';
import { tableTag } from '../core/log/row-tags.js';
import type { PlannedTable } from './watch-plan.js';
import { WatchedTables } from './watched-tables.js';

/** A transaction with more different statements than this may have written any table. */
const MAX_STATEMENTS = 200;
const RECORD_DEADLINE_MS = 30_000;
/** The sender holds its connection while it waits. On a full pool, we need that connection. */
const SENDER_WAITS_MS = 250;

const TRUNCATE = /truncate/i;

type Write = Meaning['writes'][number];

const wideTag = ({ name }: PlannedTable): string => tableTag(name);

/** What one open transaction has done. Its statements are parsed only when that is needed. */
class TransactionNotes {
  readonly statements = new Set<string>();
  /** The tables without triggers that it wrote in statements that `statements` has dropped. */
  dropped: PlannedTable[] | undefined;
  /** The requests that have sent it statements. */
  readonly requests: (HostRequest | undefined)[];
  isRecordedInside = false;

  constructor(readonly transaction: HostTransaction) {
    this.requests = [transaction.openedBy?.request];
  }
}

/**
 * Notices this process's writes, for three reasons:
 *
 * - A trigger's tags reach us only with the next heartbeat, so reads of the tables that the
 *   write may have touched wait for one.
 * - A write that nothing recorded would leave lists stale, so it is recorded here, for the whole
 *   table.
 * - Until its transaction ends, only that transaction can see a write. A hit inside it would not.
 */
@Injectable()
export class OwnWrites {
  /** A session keeps its entry, because deleting one for each transaction makes much garbage. */
  private readonly open = new Map<Session, TransactionNotes | undefined>();
  private readonly logger = new OnceLog('Writes');

  constructor(
    private readonly database: Database,
    private readonly statements: HostStatements,
    private readonly relations: Relations,
    private readonly tables: WatchedTables,
    private readonly outbox: Outbox,
    private readonly freshness: Freshness,
  ) {
    statements.add({ mayHaveWritten: (statement) => this.notice(statement) });
  }

  /** The app has put these tags into the transaction's outbox row. */
  noteRecorded(connection: Connection, tags: Iterable<string>): void {
    const transaction = this.statements.transactionOn(connection);
    if (transaction)
      for (const tag of tags) (transaction.recorded ??= new Set()).add(wideTagOf(tag));
  }

  /** Call it when the app has written through a driver that Breakwater does not hear. */
  noteUnheard(): void {
    this.freshness.noteOwnWrite();
  }

  /**
   * Gives the wide tags of the tables that an open transaction has written, if the caller may be
   * inside it. We cannot tell which connection a caller would use. But a request that only reads
   * is not inside the transaction of another request.
   */
  uncommittedForCaller(): Set<string> | undefined {
    let tags: Set<string> | undefined;
    for (const [session, notes] of this.open) {
      // A connection that is lost never ends its transaction.
      if (!notes || session.isClosed) continue;
      const request = currentRequest();
      if (request?.onlyReads && !notes.requests.includes(request)) continue;
      for (const { name } of this.mayHaveTouched(notes)) (tags ??= new Set()).add(tableTag(name));
    }
    return tags;
  }

  private notice({ sql, session, transaction, request }: Statement): Promise<void> | undefined {
    if (!this.tables.plan || session.dialect !== this.database.dialect) return undefined;
    if (!transaction) {
      this.noteCommitted(() => this.mayTouch(sql), sql);
      return this.recordCommitted(this.untoldIn(sql, this.withoutTriggers()));
    }
    const notes = this.open.get(session) ?? this.follow(transaction, session);
    if (!notes.requests.includes(request)) notes.requests.push(request);
    if (notes.statements.add(sql).size > MAX_STATEMENTS) {
      notes.dropped = this.untoldOf(notes);
      notes.statements.clear();
    }
    return undefined;
  }

  private follow(transaction: HostTransaction, session: Session): TransactionNotes {
    if (!this.open.has(session)) {
      for (const other of this.open.keys()) if (other.isClosed) this.open.delete(other);
    }
    const notes = new TransactionNotes(transaction);
    this.open.set(session, notes);
    // Only on Breakwater's own pool do we know that the account may write to the outbox.
    if (this.withoutTriggers().length > 0 && this.database.owns(session.connection)) {
      transaction.beforeCommit.push(() => this.recordInside(session, notes));
    }
    transaction.afterEnd.push((ending) => {
      this.open.set(session, undefined);
      if (ending === 'rollback') return undefined;
      this.noteCommitted(() => this.mayHaveTouched(notes));
      return notes.isRecordedInside ? undefined : this.recordCommitted(this.untoldOf(notes));
    });
    return notes;
  }

  private async recordInside(session: Session, notes: TransactionNotes): Promise<void> {
    notes.isRecordedInside = true;
    const untold = this.untoldOf(notes);
    if (untold.length === 0) return;
    await this.recordWhole(session, untold);
    notes.transaction.afterEnd.push(() => this.freshness.noteOwnWrite(() => untold.map(wideTag)));
  }

  private noteCommitted(touched: () => PlannedTable[], sql?: string): void {
    if (this.tables.plan?.triggers.length === 0) return;
    this.freshness.noteOwnWrite(() => {
      const tables = touched();
      return tables.some(({ recordedBy }) => recordedBy === 'triggers') ? tables.map(wideTag) : [];
    }, sql);
  }

  /**
   * Uses another connection, because a row of ours would change the sender's LAST_INSERT_ID(). The
   * write has committed, so a failure here must not reach its sender.
   */
  private recordCommitted(tables: PlannedTable[]): Promise<void> | undefined {
    if (tables.length === 0) return undefined;
    const recording = this.database
      .lendUnheard(RECORD_DEADLINE_MS, (own) => this.recordWhole(own, tables))
      .then(() => this.freshness.noteOwnWrite(() => tables.map(wideTag)));
    return withDeadline(recording, SENDER_WAITS_MS, 'Recording').catch(() => undefined);
  }

  private async recordWhole(connection: Executor, tables: PlannedTable[]): Promise<void> {
    for (const { name } of tables) {
      this.logger.warn(
        `A write to ${name} was not recorded, so everything that depends on that table is ` +
          'reloaded. Outside a transaction, a crash could even lose it. Record it with ' +
          'tx.inserted, tx.updated, tx.deleted or tx.changedAll, or leave the table to triggers.',
      );
    }
    await this.outbox.add(connection, tables.map(wideTag));
  }

  private withoutTriggers(): PlannedTable[] {
    return this.watched().filter(({ recordedBy }) => recordedBy === 'app');
  }

  private watched(): PlannedTable[] {
    return [...(this.tables.plan?.tables.values() ?? [])];
  }

  private untoldOf({ statements, dropped = [], transaction }: TransactionNotes): PlannedTable[] {
    const isUntold = ({ name }: PlannedTable): boolean =>
      !transaction.recorded?.has(tableTag(name));
    const candidates = this.withoutTriggers().filter(isUntold);
    // A TRUNCATE on MySQL ends its transaction, so it can only be the last statement.
    if (candidates.length === 0 && !TRUNCATE.test([...statements].at(-1) ?? '')) return [];
    const inStatements = [...statements].flatMap((sql) => this.untoldIn(sql, candidates));
    return [...new Set([...dropped, ...inStatements])].filter(isUntold);
  }

  /** The tables that the statement is known to write, and for which no trigger will fire. */
  private untoldIn(sql: string, candidates: PlannedTable[]): PlannedTable[] {
    // MySQL fires no trigger for a TRUNCATE.
    const mayTruncate = this.database.dialect === 'mysql' && TRUNCATE.test(sql);
    if (candidates.length === 0 && !mayTruncate) return [];
    const { kind, writes } = this.statements.meaningOf(sql);
    if (kind === 'unparsed') {
      // It can write a table directly only if it names the table.
      const words = new Set(sql.toLowerCase().split(/[^\w$-]+/));
      return candidates.filter(({ writtenAs }) =>
        writtenAs.some((name) => words.has(name.toLowerCase())),
      );
    }
    return writes.flatMap((write) =>
      this.reachedBy(write).filter(
        (table) => candidates.includes(table) || (mayTruncate && write.truncates),
      ),
    );
  }

  private mayHaveTouched({ statements, dropped }: TransactionNotes): PlannedTable[] {
    return dropped ? this.watched() : [...statements].flatMap((sql) => this.mayTouch(sql));
  }

  /** In doubt, it gives every table: a function, a view or a trigger of the app's can write any. */
  private mayTouch(sql: string): PlannedTable[] {
    const { writes, writesMore } = this.statements.meaningOf(sql);
    if (writesMore) return this.watched();
    const { cascades } = this.tables.plan!;
    return writes.flatMap((write) => {
      if (write.table.name === 'breakwater_outbox') return [];
      const relation = this.relations.peek(write.table);
      if (relation?.writesMore !== false) return this.watched();
      const below = tablesBelow(relation.name, cascades);
      const isPlain = below.every((name) => this.relations.peek({ name })?.writesMore === false);
      return this.watched().filter(
        ({ name }) => !isPlain || name === relation.name || below.includes(name),
      );
    });
  }

  /** The watched tables that a write names, and those to which its deletes cascade. */
  private reachedBy({ table, removes }: Write): PlannedTable[] {
    const { cascades } = this.tables.plan!;
    // A name in the plan may start with its schema.
    const isNamed = (name: string): boolean =>
      name.toLowerCase().split('.').at(-1) === table.name.toLowerCase();
    const below = cascades
      .filter(({ parent, onDelete }) => removes && onDelete && isNamed(parent))
      .flatMap(({ child }) => [child, ...tablesBelow(child, cascades)]);
    return this.watched().filter(
      ({ name, writtenAs }) => writtenAs.some(isNamed) || below.includes(name),
    );
  }
}
