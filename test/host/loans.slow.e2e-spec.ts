import { Logger } from '@nestjs/common';
import mysql from 'mysql2/promise';
import pg from 'pg';
import { DataSource } from 'typeorm';
import { freePort } from '../../src/tools/launcher/ports.js';
import { ChangeTables } from '../../src/lib/stores/database/change-tables.js';
import { listen } from '../../src/lib/host/hearing.js';
import { HostStatements } from '../../src/lib/host/host-statements.js';
import { TransactionRunner } from '../../src/lib/stores/database/transaction-runner.js';
import { createBreakwaterTables, Database, isUnavailable } from '../../src/lib/index.js';
import { Clock } from '../../src/lib/support/clock.js';
import { LIMITS } from '../support/host-app.js';
import { atEndOfFile, freshDatabase, waitFor } from '../support/index.js';
import { startPostgres } from '../support/postgres.js';

let postgres;
beforeAll(async () => {
  Logger.overrideLogger(['error']);
  postgres = await startPostgres();
});

function closedAtEnd(pool) {
  atEndOfFile(() => pool.end());
  return pool;
}

async function dataSourceOn(type, { url }, options) {
  const dataSource = await new DataSource({ type, url, ...options }).initialize();
  atEndOfFile(() => dataSource.destroy());
  return dataSource;
}

const HOSTS = {
  'TypeORM on MySQL': async (options) => dataSourceOn('mysql', await freshDatabase(), options),
  'TypeORM on PostgreSQL': async (options) =>
    dataSourceOn('postgres', await postgres.createDatabase(), options),
  'a mysql2 pool': async (options) =>
    closedAtEnd(mysql.createPool({ uri: (await freshDatabase()).url, ...options })),
  'a pg pool': async (options) =>
    closedAtEnd(
      new pg.Pool({ connectionString: (await postgres.createDatabase()).url, ...options }),
    ),
};

async function start(host, options) {
  const source = await HOSTS[host](options);
  const database = new Database(source);
  const statements = new HostStatements(database);
  await statements.start();
  await source.query('CREATE TABLE notes (id INT PRIMARY KEY)');
  const ids = async () => (await database.read('SELECT id FROM notes')).map(({ id }) => id);
  const runner = new TransactionRunner(database, new Clock(), LIMITS);
  return { source, database, statements, runner, ids };
}

describe.each(Object.keys(HOSTS))('through %s', (name) => {
  let host;
  beforeAll(async () => (host = await start(name)));
  beforeEach(() => host.database.write('DELETE FROM notes'));
  const failure = new Error('The work has failed');

  it('a branch of the work that outlives its failure writes nothing', async () => {
    let branch = Promise.resolve();
    const insertMany = async (connection) => {
      for (let id = 1; id <= 50; id++) {
        await connection.query(`INSERT INTO notes VALUES (${id})`).catch(() => undefined);
      }
    };

    const writing = host.runner.run((connection) =>
      Promise.all([(branch = insertMany(connection)), Promise.reject(failure)]),
    );

    await expect(writing).rejects.toBe(failure);
    await branch;
    expect(await host.ids()).toEqual([]);
  });

  it('nor does one that wakes up while the connection is being given back', async () => {
    let kept;
    await host.runner
      .run(async (connection) => {
        kept = connection;
        throw failure;
      })
      .catch(() => undefined);
    await new Promise((resolve) => process.nextTick(resolve));

    await expect(kept.query('INSERT INTO notes VALUES (1)')).rejects.toThrow();
    expect(await host.ids()).toEqual([]);
  });

  it('a failure before COMMIT was sent is not called unknown', async () => {
    const writing = host.runner.run(async (connection) => {
      host.statements.transactionOn(connection).beforeCommit.push(() => Promise.reject(failure));
      await connection.query('INSERT INTO notes VALUES (1)');
    });

    await expect(writing).rejects.toThrow(failure.message);
    expect(await host.ids()).toEqual([]);
  });

  it.each([
    '/* report */ -- of all\n SELECT id FROM notes WHERE SLEEPS',
    "WITH a AS (SELECT (1), ') SELECT' AS b), c AS (SELECT 2) SELECT id FROM notes, a WHERE SLEEPS",
    '(SELECT id FROM notes WHERE SLEEPS) UNION SELECT 2',
  ])('the server ends the read %j', async (select) => {
    const sleep = host.database.dialect === 'mysql' ? 'SLEEP(3)' : 'pg_sleep(3) IS NULL';
    await host.database.write('INSERT INTO notes VALUES (1)');

    const reading = host.database.read(select.replace('SLEEPS', sleep), [], 300);

    await expect(reading).rejects.toThrow(/interrupted|statement timeout/);
  });
});

it("a statement in the driver's own form passes through TypeORM, and is heard", async () => {
  const { source } = await start('TypeORM on MySQL');
  const heard = [];
  atEndOfFile(listen({ isInLoad: () => true, sending: ({ sql }) => void heard.push(sql) }));

  expect(await source.query({ sql: "SELECT 'a'", rowsAsArray: true })).toEqual([['a']]);
  expect(heard).toEqual(["SELECT 'a'"]);
});

it("TypeORM's subscribers can still write after a rollback", async () => {
  const { source, runner, ids } = await start('TypeORM on MySQL');
  source.subscribers.push({
    afterTransactionRollback: ({ manager }) => manager.query('INSERT INTO notes VALUES (7)'),
  });

  await expect(runner.run(() => Promise.reject(new Error('No')))).rejects.toThrow('No');

  expect(await ids()).toEqual([7]);
});

it.each(['TypeORM on PostgreSQL', 'a pg pool'])(
  'through %s, a connection that is lost between two statements is an outage',
  async (name) => {
    const { source, runner } = await start(name);

    const writing = runner.run(async (connection) => {
      const client = connection.driver;
      const ended = new Promise((resolve) => client.once('end', resolve));
      await source.query('SELECT pg_terminate_backend($1)', [client.processID]);
      await ended;
      await connection.query('INSERT INTO notes VALUES (1)');
    });

    await expect(writing).rejects.toThrow('Nothing was written');
  },
);

describe.each([
  ['a pg pool', { pipeline: true, maxUses: 2, binary: true }],
  ['a pg pool', { types: { getTypeParser: (oid) => (oid === 25 ? String : Number) } }],
  ['a pg pool', { options: '-c search_path=app -c standard_conforming_strings=off' }],
  ['a pg pool', { options: '-c default_transaction_isolation=serializable' }],
  ['TypeORM on PostgreSQL', { schema: 'app', isolationLevel: 'REPEATABLE READ' }],
  ['a mysql2 pool', { namedPlaceholders: true, resetOnRelease: true, multipleStatements: true }],
  ['a mysql2 pool', { supportBigNumbers: true, bigNumberStrings: true, nestTables: true }],
])('through %s with %j', (name, options) => {
  it('a change moves from the outbox to the log', async () => {
    const source = await HOSTS[name](options);
    const database = new Database(source);
    if (database.dialect === 'postgres') await source.query('CREATE SCHEMA app');
    await createBreakwaterTables(source);
    await database.findHome();
    const tables = new ChangeTables(database);
    const tags = JSON.stringify([String.raw`a:b \' ? $1`]);

    const { result: id } = await new TransactionRunner(database, new Clock(), LIMITS).run(
      (connection) => tables.addToOutbox(connection, '[]', tags),
    );
    const { outbox, log } = await tables.snapshot(0, 10, 10);
    await tables.removeFromOutbox(outbox, await tables.appendToLog(log.at(-1), outbox[0].tags));

    expect(outbox).toMatchObject([{ id, tags }]);
    expect(await tables.snapshot(0, 10, 10)).toMatchObject({ outbox: [], log: [{}, { tags }] });
  });
});

describe('with a pg pool', () => {
  it("a read that the pool's query_timeout ends leaves no transaction for the host", async () => {
    const { source, database } = await start('a pg pool', { query_timeout: 500 });

    const reading = database.read('SELECT pg_sleep($1)', [30], 30_000);

    await expect(reading).rejects.toThrow('Query read timeout');
    await waitFor(() => source.totalCount === source.idleCount);
    const { rows } = await source.query('SELECT now() = statement_timestamp() AS alone');
    expect(rows).toEqual([{ alone: true }]);
  });

  it('a connection that the server has ended is not lent again', async () => {
    const { database } = await start('a pg pool');

    await expect(database.read('SELECT pg_terminate_backend(pg_backend_pid())')).rejects.toThrow();

    expect(await database.read('SELECT 1 AS n')).toEqual([{ n: 1 }]);
  });

  it('a server that has been down since the boot is an outage', async () => {
    const pool = closedAtEnd(new pg.Pool({ host: '127.0.0.1', port: await freePort() }));
    await new Database(pool).read('SELECT 1').catch(() => undefined);

    const error = await pool.query('SELECT 1').catch((thrown) => thrown);

    expect([error.code, isUnavailable(error)]).toEqual(['ECONNREFUSED', true]);
  });

  it("a NUL in a statement's text is not an outage", async () => {
    const { source } = await start('a pg pool');

    const error = await source.query(`SELECT ${pg.escapeLiteral('a\0b')}`).catch((e) => e);

    expect([error.code, isUnavailable(error)]).toEqual(['08P01', false]);
  });

  describe("the host's statement", () => {
    let client, heard;
    beforeAll(async () => {
      const { source } = await start('a pg pool');
      atEndOfFile(
        listen({
          isInLoad: () => true,
          sending: (statement) => void heard?.set(statement.sql, statement),
        }),
      );
      client = await source.connect();
    });
    const wasInTransaction = (sql) => heard.get(sql).transaction !== undefined;
    beforeEach(() => void (heard = new Map()));
    afterAll(() => client.release());

    it.each([
      ['/* a */ BEGIN', '/* b */ COMMIT'],
      ['-- a\nSTART TRANSACTION', "ROLLBACK /* route='/a;b' */"],
      ["BEGIN; SET LOCAL app.tenant = 'a'", 'ROLLBACK; -- done'],
      ['BEGIN', 'ROLLBACK AND NO CHAIN'],
    ])('is inside a transaction between %j and %j', async (begin, end) => {
      for (const sql of [begin, 'SELECT 1', end, 'SELECT 2']) await client.query(sql);

      expect([wasInTransaction('SELECT 1'), wasInTransaction('SELECT 2')]).toEqual([true, false]);
    });

    it('is outside one after a whole transaction in one message', async () => {
      for (const sql of ['BEGIN; SELECT 1; COMMIT; -- all', 'SELECT 2']) await client.query(sql);

      expect(wasInTransaction('SELECT 2')).toBe(false);
    });

    it('is heard if it is a stream', async () => {
      await client.query('BEGIN');
      await new Promise((resolve) => client.query(new pg.Query('SELECT 1')).on('end', resolve));
      await client.query('COMMIT');

      expect(wasInTransaction('SELECT 1')).toBe(true);
    });
  });
});
