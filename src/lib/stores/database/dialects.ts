import type { Dialect } from './dialect.js';
import type { DriverConnection } from './mysql/driver-pool.js';
import { MysqlSession } from './mysql/session.js';
import { MYSQL_SQL } from './mysql/sql.js';
import type { PgClient, PgPool } from './postgres/driver-pool.js';
import { PostgresSession } from './postgres/session.js';
import { POSTGRES_SQL } from './postgres/sql.js';
import type { DialectName } from './queryable.js';

export const DIALECTS: Record<DialectName, Dialect> = {
  mysql: {
    title: 'MySQL',
    sql: MYSQL_SQL,
    sessionOn: (driver) => new MysqlSession(driver),
    isInPool: (connection, pool) => (connection as Partial<DriverConnection>).config?.pool === pool,
  },
  postgres: {
    title: 'PostgreSQL',
    sql: POSTGRES_SQL,
    sessionOn: (driver) => new PostgresSession(driver),
    isInPool: (connection, pool) => (pool as PgPool)._clients.includes(connection as PgClient),
  },
};
