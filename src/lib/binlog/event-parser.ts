import type {
  AnyBinlogEvent,
  MariadbGtidEvent,
  QueryEvent,
  RotateEvent,
  XaPrepareEvent,
} from '@vlasky/zongji';
import { tryParseKey } from '../support/key-text.js';
import { keysOnlyTag, MAX_TAGS_PER_CACHE, wideTagOf, type Change } from '../core/log/tags.js';
import { GapError, type Position } from './binlog-server.js';
import type { Mapping } from './followed-tables.js';
import { columnValues, type RowsEvent, rowTagsOf, tableOf } from './rows-event.js';
import { tablesChangedBy } from './statement.js';

const OUTBOX = 'breakwater_outbox';
/**
 * With more changed keys than this, the whole cache is invalidated. That is quicker than deleting
 * each key, and the keys need not be kept in memory.
 */
const MAX_KEYS_PER_CACHE = 10_000;

/** Any key of this cache may have changed, and the binlog cannot say which. */
export interface Gap {
  cache: string;
  cause: string;
}

/** Changed keys of one cache, and the tags of the same rows, which invalidate cached lists. */
interface LoggedChange extends Change {
  rowTags: string[];
}

/** What must be invalidated for some transactions. A cache is in one of the lists, never in both. */
export interface ChangeSet {
  changes: LoggedChange[];
  gaps: Gap[];
}

/**
 * Turns binlog events into the keys and row tags of whole transactions. If it knows the changed
 * table but not the keys, it notes a gap for that table's caches and continues. If it does not even
 * know the table, it throws a `GapError`.
 */
export class EventParser {
  /** The keys of the transactions before `parsedUpTo`, until somebody takes them. */
  readonly committed = new KeySet();
  private inTransaction = false;
  private readonly uncommitted = new KeySet();
  /** XA logs its rows when it prepares, and commits them any time later. */
  private readonly prepared = new Map<string, ChangeSet>();
  private lastPrepared = '';

  constructor(
    private readonly database: string,
    private readonly mappings: Mapping[],
    /** Moves only between transactions, so that it is always safe to resume from. */
    public parsedUpTo: Position,
  ) {}

  /**
   * Once a transaction has a gap for all of a table's caches, its other rows there are not needed.
   */
  wantsRowsOf(table: string): boolean {
    if (table === OUTBOX) return true;
    return this.mappingsOf(table).some(({ cache }) => !this.uncommitted.hasGap(cache));
  }

  parse(event: AnyBinlogEvent): void {
    switch (event.getTypeName()) {
      case 'Rotate': {
        const { binlogName: file, position: offset } = event as RotateEvent;
        this.parsedUpTo = { ...this.parsedUpTo, file, offset };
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
        return this.parseRows(event as RowsEvent);
      case 'Query':
        this.parseQuery(event as QueryEvent);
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
    if (this.inTransaction || event.nextPosition <= this.parsedUpTo.offset) return;
    this.parsedUpTo = { ...this.parsedUpTo, offset: event.nextPosition };
  }

  private parseRows(event: RowsEvent): void {
    const table = tableOf(event);
    if (table === OUTBOX) return this.parseOutboxRows(event);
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
  private parseOutboxRows(event: RowsEvent): void {
    if (event.getTypeName() !== 'WriteRows' || this.uncommitted.isEmpty) return;
    for (const json of columnValues(event, 'changes') ?? [])
      this.uncommitted.deleteKeys(JSON.parse(json));
  }

  private parseQuery(event: QueryEvent): void {
    const { query } = event;
    const [, xaVerb, xid = ''] = /^XA (END|COMMIT|ROLLBACK) (\S+)/.exec(query) ?? [];
    if (query === 'BEGIN' || query.startsWith('XA START')) this.inTransaction = true;
    // A rollback is logged only when some of its changes could not be undone.
    else if (query === 'COMMIT' || query === 'ROLLBACK') this.commit();
    else if (xaVerb === 'END') this.prepare(xid);
    else if (xaVerb === 'COMMIT') this.commitPrepared(xid);
    else if (xaVerb === 'ROLLBACK') this.prepared.delete(xid);
    else this.parseStatement(event);
  }

  /** Messages never quote the statement, because it may contain private data. */
  private parseStatement(event: QueryEvent): void {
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
    const invalidation = this.prepared.get(xid);
    if (!invalidation) throw new GapError('an XA transaction was prepared before we began to read');
    this.prepared.delete(xid);
    this.committed.add(invalidation);
  }
}

/** Changed keys by cache, without repeats. A cache that has a gap keeps no keys. */
class KeySet {
  private readonly changes = new Map<string, { keys: Set<string>; rowTags: Set<string> }>();
  private readonly gaps = new Map<string, Gap>();

  get isEmpty(): boolean {
    return this.gaps.size === 0 && this.changes.size === 0;
  }

  hasGap(cache: string): boolean {
    return this.gaps.has(cache);
  }

  add({ changes, gaps }: ChangeSet): void {
    for (const gap of gaps) this.addGap(gap);
    for (const change of changes) this.addKeys(change);
  }

  addKeys({ cache, keys, rowTags }: LoggedChange): void {
    if (this.hasGap(cache)) return;
    const known = this.changes.get(cache) ?? { keys: new Set(), rowTags: new Set() };
    for (const key of keys) known.keys.add(key);
    for (const tag of rowTags) known.rowTags.add(tag);
    if (known.rowTags.size > MAX_TAGS_PER_CACHE)
      known.rowTags = new Set([...known.rowTags].map(wideTagOf));
    this.changes.set(cache, known);
    if (known.keys.size <= MAX_KEYS_PER_CACHE) return;
    this.addGap({ cache, cause: `more than ${MAX_KEYS_PER_CACHE} rows changed at once` });
  }

  addGap(gap: Gap): void {
    this.changes.delete(gap.cache);
    this.gaps.set(gap.cache, gap);
  }

  /** A cache's row tags are removed only with its last key, since we do not know each tag's key. */
  deleteKeys(changes: Change[]): void {
    for (const { cache, keys } of changes) {
      const known = this.changes.get(cache)?.keys;
      for (const key of keys) known?.delete(key);
      if (known?.size === 0) this.changes.delete(cache);
    }
  }

  /** Leaves the set empty. */
  take(): ChangeSet {
    const changes = [...this.changes].map(([cache, { keys, rowTags }]) => ({
      cache,
      keys: [...keys],
      rowTags: [...rowTags],
    }));
    const gaps = [...this.gaps.values()];
    this.changes.clear();
    this.gaps.clear();
    return { changes, gaps };
  }
}
