import { promisify } from 'node:util';
import type { Adapter, Borrowed, QueryResult } from '../adapter.js';
import { type DriverConnection, type DriverPool, send } from '../mysql/driver-pool.js';
import { mysqlResult } from '../mysql/result.js';
import {
  noteErrors,
  type PgClient,
  type PgPool,
  pgResult,
  preparePool,
} from '../postgres/driver-pool.js';
import type { DialectName } from '../queryable.js';
import { DEFAULT_POOL_SIZE } from './data-source.adapter.js';
import { PoolConnection } from './pool-connection.js';

/** How one driver's pool is used. `Client` is its connection. */
interface PoolDriver<Client> {
  readonly dialect: DialectName;
  readonly pool: object;
  readonly size: number;
  connect(): Promise<Client>;
  execute(client: Client, sql: string, parameters?: unknown[]): Promise<QueryResult<unknown>>;
}

export function mysql2Adapter(given: object): Adapter {
  // A pool with promises wraps one with callbacks.
  const pool = ('pool' in given ? given.pool : given) as DriverPool;
  return poolAdapter<DriverConnection>({
    dialect: 'mysql',
    pool,
    size: pool.config.connectionLimit || DEFAULT_POOL_SIZE,
    connect: promisify(pool.getConnection.bind(pool)),
    execute: async (client, sql, parameters) => mysqlResult(await send(client, sql, parameters)),
  });
}

export function pgAdapter(given: object): Adapter {
  const pool = given as PgPool;
  noteErrors(pool);
  return poolAdapter<PgClient>({
    dialect: 'postgres',
    pool,
    size: pool.options.max,
    connect() {
      preparePool(pool);
      return pool.connect();
    },
    execute: async (client, ...statement) => pgResult(await client.query(...statement)),
  });
}

/** A driver's own pool, which the host may share with any ORM. */
function poolAdapter<Client extends { release(): void }>(driver: PoolDriver<Client>): Adapter {
  const { dialect, pool, size } = driver;
  return {
    dialect,
    pool,
    poolSize: size,
    async borrow(): Promise<Borrowed> {
      const client = await driver.connect();
      const connection = new PoolConnection(dialect, client, (sql, parameters) =>
        driver.execute(client, sql, parameters),
      );
      return {
        connection,
        driver: { connection: client, pool },
        get isInTransaction() {
          return connection.isInTransaction;
        },
        release() {
          connection.end();
          client.release();
        },
      };
    },
  };
}
