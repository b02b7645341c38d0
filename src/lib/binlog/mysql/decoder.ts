import ZongJi, { type AnyBinlogEvent, type ColumnSchema, type TableMapEvent } from '@vlasky/zongji';
import type { LogSource } from './binlog-server.js';

export interface DecoderListener {
  /** Other tables' rows are skipped without being decoded. The answer may change at any event. */
  wantsRowsOf(table: string): boolean;
  onError(error: unknown): void;
}

/**
 * zongji, the binlog parser, with our own ways to choose tables and to learn their columns. Unless
 * `binlog_row_metadata` is `FULL`, the log gives only the columns' types, so their names must come
 * from `information_schema`. zongji's own way to get them fails in two cases:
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

/**
 * A placeholder for a column that `information_schema` hides. Its value is decoded by the type in
 * the log, and never used. Its name ends in a space, which no real column name does.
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
