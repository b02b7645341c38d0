// All that the contract knows about each kind of server. Its own SQL is standard, with `?` for a value.
import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { unheard } from '../../src/lib/stores/database/unheard.js';
import type { ManagedProcess } from '../../src/tools/launcher/managed-process.js';
import { run } from '../../src/tools/launcher/programs.js';
import { otherClient } from '../support/host-database.js';
import { atEndOfFile, freshDatabase, freshFolder } from '../support/index.js';
import { numberPlaceholders } from '../support/postgres.js';

export type Query = (sql: string, values?: unknown[]) => Promise<Record<string, unknown>[]>;

/** A fresh database, and ways to reach it that no instance knows of. */
export interface ContractDatabase {
  dialect: 'mysql' | 'postgres';
  name: string;
  url: string;
  server: ManagedProcess;
  /** Spells the placeholders as this server's driver does. */
  spell(this: void, sql: string): string;
  query: Query;
  /** A session of its own, for a transaction. */
  connect(): Promise<Query>;
  /** Keeps even readers out of `items`. Gives the way to let them in again. */
  lockItems(): Promise<() => Promise<unknown>>;
  /** How many statements on `items` the server is running, or keeps waiting. */
  statementsOnItems(): Promise<number>;
  /** Ends the other sessions on this database, as an administrator or a failover would. */
  endSessions(): Promise<void>;
  /** Gives the way to restore the backup. The outbox must be empty. */
  backUp(): Promise<() => Promise<unknown>>;
}

export async function databaseOnMysql(server): Promise<ContractDatabase> {
  const database = await freshDatabase(server);
  const query: Query = (sql, values) => database.query(sql, values);
  const connect = () => otherClient(database.url);
  const others = 'information_schema.PROCESSLIST WHERE DB = DATABASE() AND ID <> CONNECTION_ID()';
  return {
    dialect: 'mysql',
    name: database.name,
    url: database.url,
    server,
    spell: (sql) => sql,
    query,
    connect,
    async lockItems() {
      const locker = await connect();
      await locker('LOCK TABLES items WRITE');
      return () => locker('UNLOCK TABLES');
    },
    statementsOnItems: async () =>
      (await query(`SELECT 1 FROM ${others} AND INFO LIKE '% items %'`)).length,
    async endSessions() {
      const killer = await connect();
      for (const { id } of await killer(`SELECT ID AS id FROM ${others}`)) {
        // That session may have ended by itself.
        await killer('KILL ?', [id]).catch(() => undefined);
      }
    },
    // conda-forge's server comes without mysqldump.
    async backUp() {
      const tables = ['breakwater_epoch', 'breakwater_log', 'items'];
      for (const table of tables)
        await query(`CREATE TABLE old_${table} AS SELECT * FROM ${table}`);
      return async () => {
        for (const table of tables) {
          await query(`TRUNCATE ${table}`);
          await query(`INSERT INTO ${table} SELECT * FROM old_${table}`);
        }
      };
    },
  };
}

export async function databaseOnPostgres(server, pgBouncer?): Promise<ContractDatabase> {
  const database = await server.createDatabase();
  const query: Query = (sql, values) => database.query(numberPlaceholders(sql), values);
  const connect = async (): Promise<Query> => {
    const client = new pg.Client(database.url).on('error', () => undefined);
    unheard.add(client);
    await client.connect();
    atEndOfFile(() => client.end());
    return async (sql, values) => (await client.query(numberPlaceholders(sql), values)).rows;
  };
  const others = `pg_stat_activity WHERE datname = '${database.name}' AND pid <> pg_backend_pid()`;
  const tool = (name: string, ...args: string[]) =>
    run(join(dirname(realpathSync(server.program.file)), name), ['-d', database.url, ...args]);
  return {
    dialect: 'postgres',
    name: database.name,
    url: pgBouncer?.urlFor(database) ?? database.url,
    server,
    spell: numberPlaceholders,
    query,
    connect,
    async lockItems() {
      const locker = await connect();
      await locker('BEGIN; LOCK TABLE items');
      return () => locker('ROLLBACK');
    },
    statementsOnItems: async () =>
      (await query(`SELECT 1 FROM ${others} AND state = 'active' AND query LIKE '% items %'`))
        .length,
    async endSessions() {
      await tool('psql', '-Xc', `SELECT pg_terminate_backend(pid) FROM ${others}`);
    },
    async backUp() {
      const file = join(await freshFolder(), 'dump');
      await tool('pg_dump', '--format=custom', '--file', file);
      return () => tool('pg_restore', '--clean', '--exit-on-error', file);
    },
  };
}
