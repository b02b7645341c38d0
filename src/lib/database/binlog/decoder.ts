import ZongJi, { type ColumnSchema, type TableMapEvent } from '@vlasky/zongji';
import type { LogSource } from './binlog-server.js';

/**
 * zongji, with another way to learn a table's columns. The log gives only their types, unless
 * `binlog_row_metadata` is `FULL`, so their names must come from `information_schema`. zongji's
 * own way fails in two cases:
 *
 * - The log has columns that `information_schema` hides: MariaDB's for a long `UNIQUE` and for
 *   system versioning, and a primary key that MySQL generated.
 * - It asks on a connection that is idle for days, which `wait_timeout` or a firewall closes.
 */
export class Decoder extends ZongJi {
  constructor(
    private readonly source: LogSource,
    private readonly onError: (error: unknown) => void,
  ) {
    super(source.connection);
    // zongji needs its second connection only to start.
    this.on('ready', () => this.ctrlConnection?.end(() => undefined));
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
      .catch(this.onError);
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
