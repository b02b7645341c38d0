// Whatever these helpers start is stopped when the test file ends.
import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { unheard } from '../../src/lib/stores/database/unheard.js';
import { atEndOfFile } from './cleanup.js';
import { launchPostgres, type PostgresServer, type PostgresSettings } from './postgres-server.js';

export { describeOnPgBouncer, startPgBouncer } from './pgbouncer.js';

export interface PostgresDatabase {
  name: string;
  url: string;
  /** Runs SQL as another program would, past any PgBouncer, and returns the rows. */
  query(sql: string, parameters?: unknown[]): Promise<pg.QueryResultRow[]>;
}

export type TestPostgres = PostgresServer & { createDatabase(): Promise<PostgresDatabase> };

/** A PostgreSQL of the caller's own. It takes a second or two to start, so share it within a file. */
export async function startPostgres(settings?: PostgresSettings): Promise<TestPostgres> {
  const server = await launchPostgres(settings);
  atEndOfFile(() => server.stop());
  const admin = databaseOn(server, 'postgres');
  return Object.assign(server, {
    async createDatabase() {
      const name = `test_${randomUUID().slice(0, 8)}`;
      await admin.query(`CREATE DATABASE ${name}`);
      return databaseOn(server, name);
    },
  });
}

function databaseOn(server: PostgresServer, name: string): PostgresDatabase {
  const url = new URL(name, server.url).href;
  const pool = new pg.Pool({ connectionString: url, max: 4, idleTimeoutMillis: 1000 });
  // Tests end sessions and servers on purpose. The pool then opens a new connection.
  pool.on('error', () => undefined);
  pool.on('connect', (client) => unheard.add(client));
  atEndOfFile(() => pool.end());
  return { name, url, query: async (sql, parameters) => (await pool.query(sql, parameters)).rows };
}

/** Turns each `?` into `$1`, `$2` and so on, for tests that run the same SQL on MySQL. */
export function numberPlaceholders(sql: string): string {
  let count = 0;
  return sql.replaceAll('?', () => `$${++count}`);
}
