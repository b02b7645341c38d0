// The ways in which an app can give Breakwater its database. All have the driver's default settings.
import { createPool } from 'mysql2';
import pg from 'pg';
import { DataSource } from 'typeorm';
import type { Query } from './databases.js';

export interface Host {
  /** For `forRoot`. */
  options: { dataSource: DataSource } | { pool: unknown };
  /** The app's own way to the database. It takes the driver's placeholders. */
  query: Query;
  /** How many connections are out of the pool. */
  connectionsInUse(): number;
  close(): Promise<unknown>;
}

const inUseOfMysql2 = (pool): number => pool._allConnections.length - pool._freeConnections.length;
const inUseOfPg = (pool): number => pool.totalCount - pool.idleCount;

export async function typeorm(url: string): Promise<Host> {
  const type = url.startsWith('postgres') ? 'postgres' : 'mysql';
  const dataSource = await new DataSource({ type, url }).initialize();
  const { pool, master } = dataSource.driver as never;
  return {
    options: { dataSource },
    query: (sql, values) => dataSource.query(sql, values),
    connectionsInUse: () => (type === 'postgres' ? inUseOfPg(master) : inUseOfMysql2(pool)),
    close: () => dataSource.destroy(),
  };
}

export function mysql2Pool(api: 'callback' | 'promise'): (url: string) => Promise<Host> {
  return async (url) => {
    const pool = createPool(url);
    const promised = pool.promise();
    return {
      options: { pool: api === 'promise' ? promised : pool },
      query: async (sql, values) => (await promised.query(sql, values))[0] as never,
      connectionsInUse: () => inUseOfMysql2(pool),
      close: () => promised.end(),
    };
  };
}

/** Like many apps, it has no listener for the pool's errors. */
export async function pgPool(url: string): Promise<Host> {
  const pool = new pg.Pool({ connectionString: url });
  return {
    options: { pool },
    query: async (sql, values) => (await pool.query(sql, values)).rows,
    connectionsInUse: () => inUseOfPg(pool),
    close: () => pool.end(),
  };
}
