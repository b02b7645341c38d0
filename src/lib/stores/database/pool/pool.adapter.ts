import { promisify } from 'node:util';
import type { Adapter, Borrowed, Connection, Interceptor, QueryResult } from '../adapter.js';
import { type DriverConnection, type DriverPool, mysqlResult, send } from '../mysql/driver-pool.js';
import {
  noteErrors,
  type PgClient,
  type PgPool,
  pgResult,
  preparePool,
} from '../postgres/driver-pool.js';
import type { DialectName } from '../queryable.js';
import { TRANSACTION_IS_OVER } from '../savepoints.js';
import { DEFAULT_POOL_SIZE } from './data-source.adapter.js';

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

type Send = (sql: string, parameters?: unknown[]) => Promise<QueryResult<unknown>>;

/** Adds transactions to a driver's connection, as TypeORM does for its own. */
class PoolConnection implements Connection {
  isInTransaction = false;
  private interceptor: Interceptor | undefined;
  private hasEnded = false;

  constructor(
    readonly dialect: DialectName,
    private readonly client: object,
    private readonly send: Send,
  ) {}

  get manager(): never {
    throw new Error('There is no manager, because Breakwater was given a pool. Use tx.query.');
  }

  async query<Row>(sql: string, parameters?: unknown[]): Promise<Row[]> {
    return (await this.execute<Row>(sql, parameters)).rows;
  }

  async execute<Row>(sql: string, parameters?: unknown[]): Promise<QueryResult<Row>> {
    const send = async (): Promise<QueryResult<Row>> => {
      // After `end`, the driver's connection may already be inside another caller's transaction.
      if (this.hasEnded) throw new Error(TRANSACTION_IS_OVER);
      return (await this.send(sql, parameters)) as QueryResult<Row>;
    };
    return this.interceptor ? this.interceptor.pass(sql, send) : send();
  }

  async transaction<T>(work: () => Promise<T>): Promise<T> {
    // MySQL would commit the open one.
    if (this.isInTransaction) throw new Error('A transaction is open. Nest with tx.transaction.');
    await this.execute('START TRANSACTION');
    this.isInTransaction = true;
    try {
      const result = await work();
      await this.execute('COMMIT');
      this.isInTransaction = false;
      return result;
    } catch (error) {
      // If the rollback fails too, the transaction counts as open, and the connection is not used
      // again.
      await this.execute('ROLLBACK').then(
        () => (this.isInTransaction = false),
        () => undefined,
      );
      throw error;
    }
  }

  intercept(interceptor: Interceptor): void {
    this.interceptor = interceptor;
  }

  get driver(): object | undefined {
    return this.hasEnded ? undefined : this.client;
  }

  end(): void {
    this.hasEnded = true;
  }
}
