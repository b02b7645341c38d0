import { createHash } from 'node:crypto';
import { Injectable, Logger } from '@nestjs/common';
import type { ColumnSchema } from '@vlasky/zongji';
import type { ConnectionOptions } from 'mysql2';
import type { Connection } from '../stores/database/adapter.js';
import { parentsOf, readCascades } from '../rows/catalog/cascades.js';
import { Database, STATEMENT_DEADLINE_MS } from '../stores/database/database.js';
import { queryableOf } from '../stores/database/queryable.js';
import { FollowedTables, type Mapping } from './followed-tables.js';

/**
 * Each setting, the values with which we cannot read the binlog, and the fix. MariaDB lacks the
 * last two settings.
 */
const REQUIREMENTS: [variable: string, wrong: RegExp, problem: string][] = [
  ['log_bin', /OFF/, 'it is off. Start the server with --log-bin --binlog-format=ROW'],
  ['binlog_format', /STATEMENT|MIXED/, 'it is not in row format. Set binlog_format=ROW'],
  [
    'binlog_transaction_compression',
    /ON/,
    'it is compressed. Set binlog_transaction_compression=OFF',
  ],
  [
    'binlog_row_value_options',
    /PARTIAL_JSON/,
    "it holds partial JSON updates. Set binlog_row_value_options=''",
  ],
];

/** The error numbers for a missing privilege. MySQL uses the first, and MariaDB uses either. */
const ACCESS_DENIED = new Set([1227, 1045]);
const KEY_TYPES = /^(tiny|small|medium|big)?(int|text)$|^(var)?char$/;

interface Status {
  File: string;
  Position: string | number;
  Binlog_Do_DB: string;
  Binlog_Ignore_DB: string;
}

/** Everything that is needed to open the binlog. */
export interface BinlogSource {
  connection: ConnectionOptions;
  database: string;
  /** The columns that `information_schema` shows, by their position in the table, counted from 1. */
  columnsOf(table: string): Promise<Map<number, ColumnSchema>>;
}

/** A point between two transactions, in one server's binlog. */
export interface Position {
  server: string;
  file: string;
  offset: number;
}

/** The server or the account is not set up for us. The message names the fix. */
export class UnusableBinlogError extends Error {}

/** Rows of any table may have changed, and the binlog cannot say which. */
export class GapError extends Error {}

/** Asks the server about its binlog, through the app's own pool. */
@Injectable()
export class BinlogServer {
  constructor(
    private readonly database: Database,
    private readonly tables: FollowedTables,
  ) {
    if (database.dialect === 'mysql') return;
    throw new Error('PostgreSQL has no binlog. Remove BinlogModule, and watch() the tables.');
  }

  /** Rejects with an `UnusableBinlogError` unless our tables' rows are logged in a form we read. */
  check(): Promise<BinlogSource> {
    return this.ask(async (connection) => {
      await checkSettings(connection);
      const [row] = await connection.query<{ name: string }>('SELECT DATABASE() AS name');
      const database = row!.name;
      checkFilters((await readStatus(connection)).status, database);
      for (const table of this.tables.mappings) await checkKeyColumn(connection, table);
      // Reuse the pool's settings, so that TLS and the login work the same way. mysql2 computes
      // `maxPacketSize` and `clientFlags` itself, and warns if it is given them.
      const { config } = connection.driver as {
        config: Record<string, unknown>;
      };
      const { maxPacketSize: _size, clientFlags: _flags, pool: _pool, ...own } = config;
      // As numbers, two long decimals could look the same, and a change would go unnoticed.
      const exact = { ...own, decimalNumbers: false };
      return { connection: exact, database, columnsOf: (table) => this.columnsOf(table) };
    });
  }

  /** The end of the binlog: every transaction committed so far lies before it. */
  async head(): Promise<Position> {
    const { server, status } = await this.ask(readStatus);
    return { server, file: status.File, offset: Number(status.Position) };
  }

  /** The time on the server's clock. It stays text, so that no time zone can change it. */
  async now(): Promise<string> {
    const sql = 'SELECT CAST(UTC_TIMESTAMP(3) AS CHAR) AS now';
    return (await this.database.reader.query<{ now: string }>(sql))[0]!.now;
  }

  /** Warns of each followed table whose rows can change without showing in the binlog. */
  async warnOfCascades(): Promise<void> {
    // It is only a warning, and no reason to fail a boot.
    const cascades = await readCascades(queryableOf(this.database.source)).catch(() => []);
    for (const table of new Set(this.tables.mappings.map((mapping) => mapping.table))) {
      const parents = parentsOf(table, cascades);
      if (parents.length === 0) continue;
      new Logger('Binlog').warn(
        `A foreign key cascades from ${parents.join(', ')} to ${table}, and the binlog does not ` +
          'show the rows that it changes. Invalidate them in your code, or watch() the table.',
      );
    }
  }

  private async columnsOf(table: string): Promise<Map<number, ColumnSchema>> {
    const columns = await this.database.reader.query<ColumnSchema & { ordinal: number | string }>(
      `SELECT ORDINAL_POSITION AS ordinal, COLUMN_NAME, COLUMN_TYPE, COLUMN_COMMENT,
              CHARACTER_SET_NAME, COLLATION_NAME
       FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ?`,
      [table],
    );
    return new Map(columns.map(({ ordinal, ...column }) => [Number(ordinal), column]));
  }

  private ask<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    return this.database.lendUnheard(STATEMENT_DEADLINE_MS, (connection) =>
      work(connection).catch((error: unknown) => Promise.reject(explainRefusal(error))),
    );
  }
}

async function readStatus(connection: Connection): Promise<{ server: string; status: Status }> {
  // MariaDB has no server_uuid, and skips a comment that is meant for MySQL 5.7 or later.
  const [row] = await connection.query<{ version: string; identity: string }>(
    `SELECT VERSION() AS version, CONCAT_WS(' ', @@log_bin_basename, @@server_id
       /*M! , @@hostname */ /*!50700 , @@server_uuid */) AS identity`,
  );
  const { version, identity } = row!;
  const oldSpelling = /mariadb|^8\.[01]\./i.test(version);
  const [status] = await connection.query<Status>(
    `SHOW ${oldSpelling ? 'MASTER' : 'BINARY LOG'} STATUS`,
  );
  if (!status) throw new UnusableBinlogError(REQUIREMENTS[0]![2]);
  return { server: createHash('sha1').update(identity).digest('hex'), status };
}

async function checkSettings(connection: Connection): Promise<void> {
  const settings = await connection.query<{ Variable_name: string; Value: string }>(
    'SHOW GLOBAL VARIABLES WHERE Variable_name IN (?)',
    [REQUIREMENTS.map(([variable]) => variable)],
  );
  for (const [variable, wrong, problem] of REQUIREMENTS) {
    const setting = settings.find(({ Variable_name }) => Variable_name === variable);
    if (setting && wrong.test(setting.Value)) throw new UnusableBinlogError(problem);
  }
}

function checkFilters({ Binlog_Do_DB, Binlog_Ignore_DB }: Status, database: string): void {
  const names = (list: string): boolean => list.split(',').includes(database);
  if (Binlog_Do_DB ? names(Binlog_Do_DB) : !names(Binlog_Ignore_DB)) return;
  throw new UnusableBinlogError(
    `it leaves out the database ${database}. Change binlog-do-db or binlog-ignore-db`,
  );
}

async function checkKeyColumn(
  connection: Connection,
  { table, keyColumn }: Mapping,
): Promise<void> {
  const [column] = await connection.query<{ type: string }>(
    `SELECT DATA_TYPE AS type FROM information_schema.COLUMNS
     WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ? AND COLUMN_NAME = ?`,
    [table, keyColumn],
  );
  if (column && KEY_TYPES.test(column.type)) return;
  throw new UnusableBinlogError(
    `there is no integer or text column ${table}.${keyColumn}. Run the migrations, or correct ` +
      '`tables` in BinlogModule.forRoot()',
  );
}

/** Files are numbered, and `binlog.1000000` follows `binlog.999999`. */
export function isBefore(a: Position, b: Position): boolean {
  if (a.file === b.file) return a.offset < b.offset;
  return a.file.length === b.file.length ? a.file < b.file : a.file.length < b.file.length;
}

/**
 * Checks whether the binlog that now ends at `head` can still contain `position`. Returns the
 * reason if it cannot.
 */
export function gapBetween(position: Position, head: Position): string | undefined {
  if (position.server !== head.server) return 'MySQL is another server than before';
  return isBefore(head, position) ? 'the binlog is shorter than it was' : undefined;
}

export function explainRefusal(error: unknown): unknown {
  const { errno = 0, message } = error as NodeJS.ErrnoException;
  if (!ACCESS_DENIED.has(errno)) return error;
  return new UnusableBinlogError(
    'the account may not replicate. Run: GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO ' +
      `the account (MySQL said: ${message})`,
  );
}
