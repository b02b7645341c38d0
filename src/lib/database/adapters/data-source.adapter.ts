import type { DataSource, DataSourceOptions, EntityManager, QueryRunner } from 'typeorm';
import type { Adapter, Borrowed, Connection, Interceptor, QueryResult } from '../adapter.js';
import { mysqlResult } from '../mysql/result.js';
import { type DialectName, dialectOf } from '../queryable.js';
import { interceptRunner } from './intercept-runner.js';

type MysqlOptions = Extract<DataSourceOptions, { type: 'mysql' | 'mariadb' }>;

/** The default of both mysql2 and pg. It is also used for a pool that has no limit. */
export const DEFAULT_POOL_SIZE = 10;

export class DataSourceAdapter implements Adapter {
  readonly dialect: DialectName;
  readonly poolSize: number;

  constructor(readonly dataSource: DataSource) {
    this.dialect = dialectOf(dataSource);
    const { extra, replication, poolSize } = dataSource.options as MysqlOptions;
    if (replication && replication.defaultMode !== 'master') {
      throw new Error(
        "The DataSource reads from replicas, whose lag would be cached as fresh. Set replication.defaultMode to 'master', " +
          'or give Breakwater, its loaders and the cached routes a DataSource of the primary alone.',
      );
    }
    // The pool size can be set in several places. We read them in the same order as TypeORM.
    const own =
      this.dialect === 'mysql'
        ? (extra?.connectionLimit ?? replication?.master.poolSize)
        : extra?.max;
    this.poolSize = Number(own ?? poolSize) || DEFAULT_POOL_SIZE;
  }

  async borrow(): Promise<Borrowed> {
    const runner = this.dataSource.createQueryRunner();
    const connection = await runner.connect();
    const pool =
      this.dialect === 'mysql'
        ? connection.config.pool
        : Reflect.get(this.dataSource.driver, 'master');
    return {
      connection: connectionOf(runner, this.dialect),
      driver: { connection, pool },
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
