import { Logger } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { createConnection } from 'mysql2/promise';
import { DataSource } from 'typeorm';
import {
  AddChangeLog1798300000000,
  CreateBreakwaterTables1766620800000,
  Database,
  installTriggers,
} from '../../src/lib/index.js';
import { TransactionRunner } from '../../src/lib/stores/database/transaction-runner.js';
import { unheard } from '../../src/lib/stores/database/unheard.js';
import { Clock } from '../../src/lib/support/clock.js';
import { breakwaterOn, LIMITS } from './host-app.js';
import { atEndOfFile, freshDatabase, freshRedis, waitFor } from './index.js';

export const MIGRATIONS = [CreateBreakwaterTables1766620800000, AddChangeLog1798300000000];

/** A host's own DataSource on MySQL. */
export function connect(url, options = {}) {
  const dataSource = new DataSource({ type: 'mysql', url, ...options });
  atEndOfFile(() => dataSource.isInitialized && dataSource.destroy());
  return dataSource.initialize();
}

/** Also creates Breakwater's tables. */
export const connectAndMigrate = (url, options) =>
  connect(url, { migrations: MIGRATIONS, migrationsRun: true, ...options });

/**
 * A new database with the entities' tables and the watched tables' triggers, and a new Redis.
 * `imports` connects an app to both, and `selects` counts the DataSource's reads of a table.
 */
export async function entityServers(entities, watched) {
  const [database, redis] = await Promise.all([freshDatabase(), freshRedis()]);
  const statements = [];
  const dataSource = await connectAndMigrate(database.url, { entities, synchronize: true });
  await installTriggers(dataSource, watched);
  dataSource.subscribers.push({ beforeQuery: ({ query }) => void statements.push(query) });

  const imports = [
    TypeOrmModule.forRootAsync({
      useFactory: () => ({ type: 'mysql' }),
      dataSourceFactory: async () => dataSource,
    }),
    // The auditor and hot keys read rows in the background, and the tests count reads and warnings.
    breakwaterOn(redis, { dataSource, auditPerSecond: 0, slowReadMs: 0, disable: ['hotKeys'] }),
  ];
  const selects = (table) =>
    statements.filter((sql) => sql.startsWith('SELECT') && sql.includes(`FROM \`${table}\``))
      .length;

  /** Repeats `read` until it runs no query on the table, and gives its result. */
  async function hit(table, read) {
    const { value } = await waitFor(async () => {
      const before = selects(table);
      const result = await read();
      return selects(table) === before && { value: result };
    });
    return value;
  }
  return { database, dataSource, imports, selects, hit };
}

/** The library's way to MySQL, on a DataSource that has none of the service's settings. */
export async function hostDatabase(url, options = {}) {
  Logger.overrideLogger(['error']);
  const dataSource = await connect(url, options);
  const close = () => dataSource.isInitialized && dataSource.destroy();
  const mysql = new Database(dataSource);
  return {
    dataSource,
    mysql,
    close,
    transactions: new TransactionRunner(mysql, new Clock(), LIMITS),
  };
}

/** A connection that an app in this process does not hear, as if it were another program's. */
export async function connectElsewhere(options) {
  const connection = await createConnection(options);
  unheard.add(connection.connection);
  return connection;
}

/** Another program's session. It commits each statement, whatever the server's default. */
export async function otherClient(url) {
  const connection = await connectElsewhere(url);
  connection.on('error', () => undefined);
  atEndOfFile(() => connection.destroy());
  await connection.query("SET autocommit = 1, completion_type = 'NO_CHAIN'");
  await connection.query('SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ');
  return async (sql, parameters) => (await connection.query(sql, parameters))[0];
}

/** Runs `work` while another program holds a product's row. */
export async function whileLocked(database, id, work) {
  const locker = await otherClient(database.url);
  await locker('START TRANSACTION');
  await locker('SELECT 1 FROM products WHERE id = ? FOR UPDATE', [id]);
  try {
    return await work();
  } finally {
    await locker('ROLLBACK');
  }
}

/** Runs `sql` once on each of `count` different connections of the pool, as the host would. */
export async function onConnections(dataSource, count, sql) {
  const runners = Array.from({ length: count }, () => dataSource.createQueryRunner());
  const results = await Promise.all(runners.map((runner) => runner.query(sql)));
  for (const runner of runners) await runner.release();
  return results.flat();
}

/** Makes the server answer with this error number. */
export const raise = (errno) => `SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = ${errno}`;

/** What mysql2 rejects with when the server has gone. */
export const lostConnection = () =>
  Promise.reject(
    Object.assign(new Error('Connection lost'), { code: 'PROTOCOL_CONNECTION_LOST', fatal: true }),
  );
