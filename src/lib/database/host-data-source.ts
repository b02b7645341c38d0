import type { DataSource, DataSourceOptions } from 'typeorm';

type MysqlOptions = Extract<DataSourceOptions, { type: 'mysql' | 'mariadb' }>;

/** mysql2's. It stands in for "no limit" too. */
const DEFAULT_POOL_SIZE = 10;
/** One connection each for reads, writes and the heartbeat. */
const LEAST_POOL_SIZE = 3;

/** Connections to the primary, by the precedence that TypeORM gives its three settings. */
export function poolSizeOf({ options }: DataSource): number {
  const { extra, replication, poolSize } = options as MysqlOptions;
  const size = extra?.connectionLimit ?? replication?.master.poolSize ?? poolSize;
  return Number(size) || DEFAULT_POOL_SIZE;
}

/** Refuses a DataSource on which the promises cannot be kept. */
export function checkDataSource(dataSource: DataSource): void {
  const { options } = dataSource;
  if (options.type !== 'mysql' && options.type !== 'mariadb') {
    throw new Error(`Breakwater needs a DataSource of type mysql or mariadb, not ${options.type}.`);
  }
  if (options.replication && options.replication.defaultMode !== 'master') {
    throw new Error(
      "The DataSource reads from replicas, whose lag would be cached as fresh. Set replication.defaultMode to 'master', " +
        'or give Breakwater, its loaders and the cached routes a DataSource of the primary alone.',
    );
  }
  const poolSize = poolSizeOf(dataSource);
  if (poolSize < LEAST_POOL_SIZE) {
    throw new Error(
      `The DataSource's pool of ${poolSize} cannot keep reads, writes and the heartbeat apart. ` +
        `Set poolSize to ${LEAST_POOL_SIZE} or more.`,
    );
  }
}
