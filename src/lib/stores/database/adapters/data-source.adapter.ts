import type { DataSource, DataSourceOptions, EntityManager, QueryRunner } from 'typeorm';
import type { Adapter, Borrowed, Connection, Interceptor, QueryResult } from '../adapter.js';
import { mysqlResult } from '../mysql/result.js';
import { type DialectName, dialectOf } from '../queryable.js';
import { interceptRunner } from './intercept-runner.js';

type MysqlOptions = Extract<DataSourceOptions, { type: 'mysql' | 'mariadb' }>;

/** Where TypeORM keeps its pool: for PostgreSQL, for MySQL, and for MySQL with `replication`. */
interface TypeOrmPools {
  master?: object;
  pool?: object;
  poolCluster?: { _nodes: { MASTER?: { pool: object } } };
}

/** The default of both mysql2 and pg. It is also used for a pool that has no limit. */
export const DEFAULT_POOL_SIZE = 10;

export class DataSourceAdapter implements Adapter {
  readonly dialect: DialectName;
  readonly poolSize: number;

  constructor(readonly dataSource: DataSource) {
    this.dialect = dialectOf(dataSource);
    const { extra, replication, poolSize } = dataSource.options as MysqlOptions;
    // The pool size can be set in several places. We read them in the same order as TypeORM.
    const own =
      this.dialect === 'mysql'
        ? (extra?.connectionLimit ?? replication?.master.poolSize)
        : extra?.max;
    this.poolSize = Number(own ?? poolSize) || DEFAULT_POOL_SIZE;
  }

  get pool(): object | undefined {
    const { master, pool, poolCluster } = this.dataSource.driver as TypeOrmPools;
    return master ?? pool ?? poolCluster?._nodes.MASTER?.pool;
  }

  async borrow(): Promise<Borrowed> {
    const runner = this.dataSource.createQueryRunner();
    const connection = await runner.connect();
    return {
      connection: connectionOf(runner, this.dialect),
      driver: { connection, pool: this.pool! },
      get isInTransaction() {
        return runner.isTransactionActive;
      },
      release: () => runner.release(),
    };
  }
}

const connections = new WeakMap<QueryRunner, Connection>();

export function connectionOf(runner: QueryRunner, dialect: DialectName): Connection {
  const connection = connections.get(runner) ?? new RunnerConnection(runner, dialect);
  connections.set(runner, connection);
  return connection;
}

class RunnerConnection implements Connection {
  constructor(
    private readonly runner: QueryRunner,
    readonly dialect: DialectName,
  ) {}

  get manager(): EntityManager {
    return this.runner.manager;
  }

  async query<Row>(sql: string, parameters?: unknown[]): Promise<Row[]> {
    return (await this.execute<Row>(sql, parameters)).rows;
  }

  async execute<Row>(sql: string, parameters?: unknown[]): Promise<QueryResult<Row>> {
    const { raw, records, affected } = await this.runner.query(sql, parameters, true);
    return this.dialect === 'mysql' ? mysqlResult(raw) : { rows: records, affected: affected ?? 0 };
  }

  transaction<T>(work: () => Promise<T>): Promise<T> {
    return this.manager.transaction(() => work());
  }

  intercept(interceptor: Interceptor): void {
    interceptRunner(this.runner, interceptor);
  }

  get driver(): object | undefined {
    return this.runner.isReleased ? undefined : Reflect.get(this.runner, 'databaseConnection');
  }
}
