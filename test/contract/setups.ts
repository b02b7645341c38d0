import { describeOnMariadb, privateMariadb, privateMysql } from '../support/index.js';
import { describeOnPgBouncer, startPgBouncer, startPostgres } from '../support/postgres.js';
import { type ContractDatabase, databaseOnMysql, databaseOnPostgres } from './databases.js';
import { type Host, mysql2Pool, pgPool, typeorm } from './hosts.js';

/** One kind of server, through one adapter. */
export interface Setup {
  name: string;
  dialect: ContractDatabase['dialect'];
  isInstalled: boolean;
  createDatabase(): Promise<ContractDatabase>;
  connect(url: string): Promise<Host>;
}

/** A server starts when a setup first needs it, and then serves them all. */
function once<T>(start: () => Promise<T>): () => Promise<T> {
  let started: Promise<T> | undefined;
  return () => (started ??= start());
}

const mysql = once(privateMysql);
const mariadb = once(privateMariadb);
const postgres = once(() => startPostgres({ deadlock_timeout: '50ms' }));
// By default it would leave a server that was down alone for 15 s.
const pgBouncer = once(async () => startPgBouncer(await postgres(), { server_login_retry: 0.1 }));

const onMysql = {
  dialect: 'mysql',
  isInstalled: true,
  createDatabase: async () => databaseOnMysql(await mysql()),
} as const;
const onMariadb = {
  dialect: 'mysql',
  isInstalled: describeOnMariadb === describe,
  createDatabase: async () => databaseOnMysql(await mariadb()),
} as const;
const onPostgres = {
  dialect: 'postgres',
  isInstalled: true,
  createDatabase: async () => databaseOnPostgres(await postgres()),
} as const;
const behindPgBouncer = {
  dialect: 'postgres',
  isInstalled: describeOnPgBouncer === describe,
  createDatabase: async () => databaseOnPostgres(await postgres(), await pgBouncer()),
} as const;

export const SETUPS: Setup[] = [
  { name: 'TypeORM on MySQL', ...onMysql, connect: typeorm },
  { name: 'TypeORM on MariaDB', ...onMariadb, connect: typeorm },
  { name: 'TypeORM on PostgreSQL', ...onPostgres, connect: typeorm },
  { name: 'a mysql2 promise pool on MySQL', ...onMysql, connect: mysql2Pool('promise') },
  { name: 'a mysql2 callback pool on MariaDB', ...onMariadb, connect: mysql2Pool('callback') },
  { name: 'a pg pool on PostgreSQL', ...onPostgres, connect: pgPool },
  { name: 'a pg pool behind PgBouncer', ...behindPgBouncer, connect: pgPool },
];
