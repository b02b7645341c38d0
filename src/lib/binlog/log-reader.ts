import type {
  AnyBinlogEvent,
  MariadbGtidEvent,
  QueryEvent,
  RotateEvent,
  XaPrepareEvent,
} from '@vlasky/zongji';
import { tryParseKey } from '../support/try-parse-key.js';
import { GapError } from './mysql/binlog.errors.js';
import type { Mapping } from './followed-tables.js';
import { type Batch, KeySet } from './key-set.js';
import type { Position } from './mysql/position.js';
import { keysOnlyTag } from '../core/log/tags.js';
import { rowTagsOf } from './row-changes.js';
import { type RowsEvent, tableOf, columnValues } from './row-keys.js';
import { tablesChangedBy } from './statement.js';

const OUTBOX = 'breakwater_outbox';

/**
 * Turns binlog events into the keys and row tags of whole transactions. If it knows the changed
 * table but not the keys, it notes a gap for that table's caches and continues. If it does not even
 * know the table, it throws a `GapError`.
 */
export class LogReader {
  /** The keys of the transactions before `readUpTo`, until somebody takes them. */
  readonly committed = new KeySet();
  private inTransaction = false;
  private readonly uncommitted = new KeySet();
  /** XA logs its rows when it prepares, and commits them any time later. */
  private readonly prepared = new Map<string, Batch>();
  private lastPrepared = '';

  constructor(
    private readonly database: string,
    private readonly mappings: Mapping[],
    /** Moves only between transactions, so that it is always a place to resume from. */
    public readUpTo: Position,
  ) {}

  /**
   * Once a transaction has a gap for all of a table's caches, its other rows there are not needed.
   */
  wantsRowsOf(table: string): boolean {
    if (table === OUTBOX) return true;
    return this.mappingsOf(table).some(({ cache }) => !this.uncommitted.hasGap(cache));
  }

  read(event: AnyBinlogEvent): void {
    switch (event.getTypeName()) {
      case 'Rotate': {
        const { binlogName: file, position: offset } = event as RotateEvent;
        this.readUpTo = { ...this.readUpTo, file, offset };
        return;
      }
      case 'Gtid':
      case 'AnonymousGtid':
        return;
      case 'MariadbGtid':
        this.inTransaction = !(event as MariadbGtidEvent).standalone;
        return;
      case 'WriteRows':
      case 'UpdateRows':
      case 'DeleteRows':
        return this.readRows(event as RowsEvent);
      case 'Query':
        this.readQuery(event as QueryEvent);
        break;
      case 'XaPrepare':
        if ((event as XaPrepareEvent).onePhase) this.commitPrepared(this.lastPrepared);
        this.commit();
        break;
      case 'Xid':
        this.commit();
        break;
      case 'Unknown':
        // An unknown event without a body is the one that says that the server stopped.
        if (event.size > 0) throw new GapError('the log holds an incident or an unknown event');
        break;
      default:
    }
    // The server also sends artificial events that are not in the binlog. Their position is 0.
    if (this.inTransaction || event.nextPosition <= this.readUpTo.offset) return;
    this.readUpTo = { ...this.readUpTo, offset: event.nextPosition };
  }

  private readRows(event: RowsEvent): void {
    const table = tableOf(event);
    if (table === OUTBOX) return this.readOutboxRows(event);
    for (const { cache, keyColumn, parseKey, watched } of this.mappingsOf(table)) {
      const values = columnValues(event, keyColumn);
      if (values) {
        // A value that the cache refuses as a key cannot have been cached.
        const keys = values.flatMap((value) => tryParseKey(parseKey, value) ?? []);
        // Another instance may watch a table that this one does not. Its lists are then all
        // reloaded.
        const planned = watched();
        const rowTags = planned ? rowTagsOf(event, planned) : [keysOnlyTag(cache)];
        this.uncommitted.addKeys({ cache, keys, rowTags });
      } else {
        const cause = `rows of ${table} were logged without their ${keyColumn}. Set binlog_row_image=FULL`;
        this.uncommitted.addGap({ cache, cause });
      }
    }
  }

  /** A server that ignores the case of names may log them in lower case. */
  private mappingsOf(logged: string): Mapping[] {
    return this.mappings.filter(({ table }) => table === logged || table.toLowerCase() === logged);
  }

  /** A write through `Transactions` ends with an outbox row, and invalidates those keys itself. */
  private readOutboxRows(event: RowsEvent): void {
    if (event.getTypeName() !== 'WriteRows' || this.uncommitted.isEmpty) return;
    for (const json of columnValues(event, 'changes') ?? [])
      this.uncommitted.deleteKeys(JSON.parse(json));
  }

  private readQuery(event: QueryEvent): void {
    const { query } = event;
    const [, xaVerb, xid = ''] = /^XA (END|COMMIT|ROLLBACK) (\S+)/.exec(query) ?? [];
    if (query === 'BEGIN' || query.startsWith('XA START')) this.inTransaction = true;
    // A rollback is logged only when some of its changes could not be undone.
    else if (query === 'COMMIT' || query === 'ROLLBACK') this.commit();
    else if (xaVerb === 'END') this.prepare(xid);
    else if (xaVerb === 'COMMIT') this.commitPrepared(xid);
    else if (xaVerb === 'ROLLBACK') this.prepared.delete(xid);
    else this.readStatement(event);
  }

  /** Messages never quote the statement, because it may contain private data. */
  private readStatement(event: QueryEvent): void {
    const followed = this.mappings.map(({ table }) => table);
    const changed = tablesChangedBy(event, this.database, followed);
    if (changed === 'any') {
      throw new GapError('a session wrote in statement format. Set binlog_format=ROW for it');
    }
    for (const { table, cache } of this.mappings) {
      if (!changed.includes(table)) continue;
      this.uncommitted.addGap({ cache, cause: `the table ${table} was altered or emptied` });
    }
    if (!this.inTransaction) this.commit();
  }

  private commit(): void {
    this.inTransaction = false;
    if (!this.uncommitted.isEmpty) this.committed.add(this.uncommitted.take());
  }

  private prepare(xid: string): void {
    this.lastPrepared = xid;
    this.prepared.set(xid, this.uncommitted.take());
  }

  private commitPrepared(xid: string): void {
    const batch = this.prepared.get(xid);
    if (!batch) throw new GapError('an XA transaction was prepared before we began to read');
    this.prepared.delete(xid);
    this.committed.add(batch);
  }
}
