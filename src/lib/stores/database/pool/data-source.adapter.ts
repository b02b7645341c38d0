import type { DataSource, DataSourceOptions, EntityManager, QueryRunner } from 'typeorm';
import type { Adapter, Borrowed, Connection, Interceptor, QueryResult } from '../adapter.js';
import { mysqlResult } from '../mysql/driver-pool.js';
import { type DialectName, dialectOf } from '../queryable.js';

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

/** `transactionDepth` is 1 in a transaction, and one more under each of TypeORM's savepoints. */
type Runner = QueryRunner & { transactionDepth: number };

const interceptors = new WeakMap<QueryRunner, Interceptor>();

/**
 * Sends every statement of this one runner through `interceptor`, in place of an earlier one. Its
 * manager, repositories and query builders all end in `query`.
 */
function interceptRunner(given: QueryRunner, interceptor: Interceptor): void {
  const isWrapped = interceptors.has(given);
  interceptors.set(given, interceptor);
  if (isWrapped) return;

  const runner = given as Runner;
  const current = (): Interceptor => interceptors.get(runner)!;
  const query = runner.query.bind(runner) as (...statement: unknown[]) => Promise<never>;
  const start = runner.startTransaction.bind(runner);
  const commit = runner.commitTransaction.bind(runner);
  const rollBack = runner.rollbackTransaction.bind(runner);

  runner.query = (sql: unknown, ...rest: unknown[]) =>
    current().pass(typeof sql === 'string' ? sql : '', () => query(sql, ...rest));

  // TypeORM names a savepoint by its depth. If inner work lowered the depth while the statement
  // waited, the rollback would name an older savepoint, and undo writes that had succeeded.
  runner.startTransaction = async (isolation) => {
    if (runner.transactionDepth > 0) await current().awaitTurn();
    return start(isolation);
  };
  // TypeORM chooses between COMMIT and RELEASE SAVEPOINT by its depth. If inner work has raised the
  // depth, the outer work would send RELEASE, and believe that it had committed. So it waits first.
  runner.commitTransaction = async () => {
    if (runner.transactionDepth > 1) await current().awaitTurn();
    return commit();
  };
  runner.rollbackTransaction = async () => {
    if (runner.transactionDepth > 1) await current().awaitTurn(true);
    if (runner.transactionDepth <= 1) return rollBack();
    // TypeORM keeps its depth if the statement is refused, and would then never send ROLLBACK.
    return rollBack().catch((error: unknown) => {
      runner.transactionDepth--;
      throw error;
    });
  };
}
