import type { Dialect } from './dialect.js';
import { MysqlSession } from './mysql/session.js';
import { MYSQL_SQL } from './mysql/sql.js';
import { PostgresSession } from './postgres/session.js';
import { POSTGRES_SQL } from './postgres/sql.js';
import type { DialectName } from './queryable.js';

export const DIALECTS: Record<DialectName, Dialect> = {
  mysql: { title: 'MySQL', sql: MYSQL_SQL, sessionOn: (driver) => new MysqlSession(driver) },
  postgres: {
    title: 'PostgreSQL',
    sql: POSTGRES_SQL,
    sessionOn: (driver) => new PostgresSession(driver),
  },
};
