import ZongJi, { type AnyBinlogEvent, type ColumnSchema, type TableMapEvent } from '@vlasky/zongji';
import type { LogSource } from './binlog-server.js';

export interface DecoderListener {
  /** Other tables' rows are skipped without being decoded. The answer may change at any event. */
  wantsRowsOf(table: string): boolean;
  onError(error: unknown): void;
}

/**
 * zongji, with our own ways to choose tables and to learn their columns. The log gives only the
 * columns' types, unless `binlog_row_metadata` is `FULL`, so their names must come from
 * `information_schema`. zongji's own way to get them fails in two cases:
 *
 * - The log has columns that `information_schema` hides: MariaDB's for a long `UNIQUE` and for
 *   system versioning, and a primary key that MySQL generated.
 * - It asks on a connection that is idle for days, which `wait_timeout` or a firewall closes.
 */
export class Decoder extends ZongJi {
  constructor(
    private readonly source: LogSource,
    private readonly listener: DecoderListener,
  ) {
    super(source.connection);
    // zongji needs its second connection only to start.
    this.on('ready', () => this.ctrlConnection?.end(() => undefined));
  }

  /** Call it after each event. zongji skips the rows of a table that is not in its `tableMap`. */
  forgetTables(event: AnyBinlogEvent): void {
    // The next file may be from after a restart, when the server numbers its tables anew.
    if (event.getTypeName() === 'Rotate') this.tableMap = {};
    if (!('rows' in event)) return;
    const { tableName } = this.tableMap[event.tableId]!;
    if (!this.listener.wantsRowsOf(tableName)) delete this.tableMap[event.tableId];
  }

  /** Replaces zongji's method of this name, which it calls at the start of each statement. */
  _skipSchema(database: string, table: string): boolean {
    const ours = this.source.database;
    // A server that ignores the case of names may log them in lower case.
    if (database !== ours && database !== ours.toLowerCase()) return true;
    return !this.listener.wantsRowsOf(table);
  }

  /** Replaces zongji's method of this name. The log is paused until `resume` is called. */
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

/** Its value is decoded by the type in the log, and never used. No real name ends in a space. */
function hiddenColumn(index: number): ColumnSchema {
  return {
    COLUMN_NAME: `hidden ${index} `,
    COLUMN_TYPE: '',
    COLUMN_COMMENT: '',
    CHARACTER_SET_NAME: null,
    COLLATION_NAME: null,
  };
}
