import { type Connection, createConnection, type RowDataPacket } from 'mysql2/promise';
import { unheard } from '../../lib/stores/database/unheard.js';
import { chunks } from '../../lib/support/chunks.js';
import type { Database } from './database.js';

const ROWS_PER_INSERT = 500;

/** The rows of each table, by its name. */
export type Tables = Record<string, Record<string, unknown>[]>;

/** A whole database as it was at one moment. It is kept in memory, so the database must be small. */
export class Backup {
  private constructor(
    private readonly database: Database,
    /** Each table's CREATE statement, in the order of their names. */
    private readonly definitions: Map<string, string>,
    private readonly tables: Tables,
  ) {}

  static take(database: Database): Promise<Backup> {
    return connected(database, async (connection) => {
      await connection.query('START TRANSACTION WITH CONSISTENT SNAPSHOT');
      const definitions = new Map<string, string>();
      for (const table of await select(connection, 'SHOW TABLES')) {
        const name = String(Object.values(table)[0]);
        const [shown] = await select(connection, 'SHOW CREATE TABLE ??', name);
        definitions.set(name, String(shown!['Create Table']));
      }
      return new Backup(database, definitions, await read(connection, [...definitions.keys()]));
    });
  }

  /**
   * As a dump is loaded: one table after another is dropped, created and filled.
   * `whileEmpty` runs in the moment when a table is new, and others can still write to it.
   */
  restore(whileEmpty?: (table: string) => Promise<void>): Promise<void> {
    return connected(this.database, async (connection) => {
      for (const [name, definition] of this.definitions) {
        await connection.query('DROP TABLE ??', [name]);
        await connection.query(definition);
        await whileEmpty?.(name);
        await connection.query('LOCK TABLES ?? WRITE', [name]);
        await fill(connection, name, this.tables[name]!);
        await connection.query('UNLOCK TABLES');
      }
    });
  }

  /**
   * As when a replica that lagged takes over: every table goes back at the same moment. Ids that
   * were given out are not used again. `choose` sees what is replaced, and says what is put back.
   */
  restoreAtOnce(choose = (saved: Tables, _current: Tables): Tables => saved): Promise<void> {
    const names = [...this.definitions.keys()];
    return connected(this.database, async (connection) => {
      await connection.query(`LOCK TABLES ${names.map(() => '?? WRITE').join()}`, names);
      const tables = choose(this.tables, await read(connection, names));
      for (const name of names) {
        await connection.query('DELETE FROM ??', [name]);
        await fill(connection, name, tables[name]!);
      }
    });
  }
}

async function connected<T>(
  { url }: Database,
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  // Values come as text, so that they go back exactly as they were.
  const asText = { dateStrings: true, jsonStrings: true, bigNumberStrings: true };
  const connection = await createConnection({ uri: url, supportBigNumbers: true, ...asText });
  // It plays another program, also for an app that runs in this process.
  unheard.add(Reflect.get(connection, 'connection'));
  try {
    // A backup is no part of the load that `QueryLog` counts.
    await connection.query('SET sql_log_off = 1');
    return await work(connection);
  } finally {
    await connection.end();
  }
}

async function select(
  connection: Connection,
  sql: string,
  table?: string,
): Promise<Tables[string]> {
  const [rows] = await connection.query<RowDataPacket[]>(sql, [table]);
  return rows;
}

async function read(connection: Connection, names: string[]): Promise<Tables> {
  const tables: Tables = {};
  for (const name of names) tables[name] = await select(connection, 'SELECT * FROM ??', name);
  return tables;
}

/** As `mysqldump --replace` does, because a running instance may have written the same key first. */
async function fill(connection: Connection, name: string, rows: Tables[string]): Promise<void> {
  for (const some of chunks(rows, ROWS_PER_INSERT)) {
    const values = some.map((row) => Object.values(row));
    await connection.query('REPLACE INTO ?? (??) VALUES ?', [name, Object.keys(some[0]!), values]);
  }
}
