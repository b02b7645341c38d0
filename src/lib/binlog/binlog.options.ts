export const BINLOG_OPTIONS = Symbol('BinlogOptions');

export interface FollowedTable {
  /** A table in the DataSource's database. List it once for each cache that reads it. */
  table: string;
  cache: string;
  /** The integer or text column that holds the cache's key. Default `id`. */
  keyColumn?: string;
}

export interface BinlogOptions {
  tables: FollowedTable[];
  /**
   * When the binlog cannot be followed, `on` (default) stops the boot; `auto` warns and goes on.
   */
  mode?: 'on' | 'auto' | 'off';
}
