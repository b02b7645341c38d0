// The only file that loads zongji, the package that speaks MySQL's replication protocol. It is
// imported on demand, so an app that does not follow the binlog need not install that package.
import { randomInt } from 'node:crypto';
import type { Socket } from 'node:net';
import ZongJi, { type AnyBinlogEvent, type ColumnSchema, type TableMapEvent } from '@vlasky/zongji';
import { withDeadline } from '../support/deadline.js';
import { type BinlogSource, explainRefusal, GapError, type Position } from './binlog-server.js';

/** How often an idle server sends an event to show that the connection is alive. */
const HEARTBEAT_NS = 250_000_000;
/** Requests get a turn of the event loop after this much of the binlog has been decoded. */
const BYTES_PER_TURN = 128 * 1024;
/** The server cannot send the binlog from our position: it was purged, reset or cut short. */
const CANNOT_READ_BINLOG = 1236;
const PROBE_DEADLINE_MS = 5000;

type StreamError = Error & { errno?: number; fatal?: boolean; context?: StreamError };

export interface StreamListener {
  /** Other tables' rows are skipped without being decoded. The result may change at any event. */
  wantsRowsOf(table: string): boolean;
  onError(error: unknown): void;
  onEvent(event: AnyBinlogEvent): void;
}

/** One replication connection. It does not reconnect. */
export class EventStream {
  private readonly zongji: Decoder;
  private bytesThisTurn = 0;

  constructor(source: BinlogSource, from: Position, listener: StreamListener) {
    this.zongji = new Decoder(source, listener);
    this.zongji.on('error', (error) => listener.onError(classify(error)));
    this.zongji.on('binlog', (event) => {
      listener.onEvent(event);
      this.zongji.forgetTables(event);
      this.shareEventLoop(event);
    });
    this.zongji.start({
      // The server disconnects a replica when another one connects with the same id. Real replicas
      // have low ids, so we pick a high one.
      serverId: randomInt(2 ** 31, 2 ** 32),
      filename: from.file,
      position: from.offset,
    });
    // This is queued before the request for the binlog, because zongji first runs queries of its own.
    this.zongji.connection?.query(
      `SET @master_heartbeat_period = ${HEARTBEAT_NS}, @source_heartbeat_period = ${HEARTBEAT_NS}`,
      (error) => error && listener.onError(explainRefusal(error)),
    );
  }

  /** Includes skipped events, so the number stops growing only when the server sends nothing. */
  get bytesReceived(): number {
    return socketOf(this.zongji.connection)?.bytesRead ?? 0;
  }

  close(): void {
    const { connection, ctrlConnection } = this.zongji;
    // Close zongji's second connection first, so that zongji does not wait for a KILL of the
    // replication connection. The server notices the disconnect at its next heartbeat event.
    ctrlConnection?.destroy();
    this.zongji.stop();
    // mysql2 only half-closes a socket, which a frozen server would leave open.
    for (const closed of [connection, ctrlConnection]) socketOf(closed)?.destroy();
  }

  private shareEventLoop(event: AnyBinlogEvent): void {
    this.bytesThisTurn += event.size;
    // zongji pauses and resumes the connection around a table map, and would undo our pause.
    if (this.bytesThisTurn < BYTES_PER_TURN || event.getTypeName() === 'TableMap') return;
    this.bytesThisTurn = 0;
    this.zongji.connection?.pause();
    setImmediate(() => this.zongji.connection?.resume());
  }
}

/**
 * Resolves once the server has begun to send its binlog. Requesting it is the only way to prove
 * that the account may read it.
 */
export async function probe(source: BinlogSource, head: Position): Promise<void> {
  let stream: EventStream | undefined;
  const opened = new Promise((onEvent, onError) => {
    stream = new EventStream(source, head, { wantsRowsOf: () => false, onEvent, onError });
  });
  await withDeadline(opened, PROBE_DEADLINE_MS, 'Opening the log').finally(() => stream?.close());
}

function socketOf(connection: object | null): Socket | undefined {
  return (connection as { stream: Socket } | null)?.stream;
}

/**
 * An error that comes from neither the server nor the connection means that zongji could not decode
 * an event.
 */
function classify(emitted: StreamError): unknown {
  // zongji throws the server's refusals through an EventEmitter. Under Jest, the emitter wraps
  // them, and the original error is in `context`.
  const error = emitted.context ?? emitted;
  const undecodable = error.errno === undefined && !error.fatal;
  if (undecodable || error.errno === CANNOT_READ_BINLOG) return new GapError(error.message);
  return explainRefusal(error);
}

/**
 * zongji, with our own ways to choose tables and to learn their columns. Unless
 * `binlog_row_metadata` is `FULL`, the binlog gives only the columns' types, so their names must come
 * from `information_schema`. zongji's own way to get them fails in two cases:
 *
 * - The binlog has columns that `information_schema` hides: MariaDB's for a long `UNIQUE` and for
 *   system versioning, and a primary key that MySQL generated.
 * - It asks on a connection that is idle for days, which `wait_timeout` or a firewall closes.
 */
class Decoder extends ZongJi {
  constructor(
    private readonly source: BinlogSource,
    private readonly listener: StreamListener,
  ) {
    super(source.connection);
    // zongji needs its second connection only to start.
    this.on('ready', () => this.ctrlConnection?.end(() => undefined));
  }

  /** Call it after each event. zongji skips the rows of a table that is not in its `tableMap`. */
  forgetTables(event: AnyBinlogEvent): void {
    // The next file may have been written after a restart, which gives the tables new ids.
    if (event.getTypeName() === 'Rotate') this.tableMap = {};
    if (!('rows' in event)) return;
    const { tableName } = this.tableMap[event.tableId]!;
    if (!this.listener.wantsRowsOf(tableName)) delete this.tableMap[event.tableId];
  }

  /** Overrides zongji's method of this name, which zongji calls at the start of each statement. */
  _skipSchema(database: string, table: string): boolean {
    const ours = this.source.database;
    // A server that ignores the case of names may log them in lower case.
    if (database !== ours && database !== ours.toLowerCase()) return true;
    return !this.listener.wantsRowsOf(table);
  }

  /** Replaces zongji's method of this name. The stream is paused until `resume` is called. */
  _fetchTableInfo(event: TableMapEvent, resume: () => void): void {
    const { tableId, schemaName: parentSchema, tableName, columnCount } = event;
    this.source
      .columnsOf(tableName)
      .then((visible) => {
        const columnSchemas = Array.from(
          { length: columnCount },
          (_, index) => visible.get(index + 1) ?? hiddenColumn(index),
        );
        this.tableMap[tableId] = { columnSchemas, parentSchema, tableName };
        resume();
      })
      .catch((error: unknown) => this.listener.onError(error));
  }
}

/**
 * A placeholder for a column that `information_schema` hides. Its value is decoded by the type in
 * the binlog, and never used. Its name ends in a space, which no real column name does.
 */
function hiddenColumn(index: number): ColumnSchema {
  return {
    COLUMN_NAME: `hidden ${index} `,
    COLUMN_TYPE: '',
    COLUMN_COMMENT: '',
    CHARACTER_SET_NAME: null,
    COLLATION_NAME: null,
  };
}
