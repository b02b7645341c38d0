import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { Injectable } from '@nestjs/common';
import mysql from 'mysql2';
import pg from 'pg';
import {
  BreakwaterModule,
  Cacheable,
  createBreakwaterTables,
  installTriggers,
  Transactions,
  watch,
} from '../../src/lib/index.js';
import { listen } from '../../src/lib/host/hearing.js';
import { breakwaterOn, startHostApp } from '../support/host-app.js';
import { atEndOfFile, freshDatabase, freshRedis, waitFor } from '../support/index.js';
import { startPostgres } from '../support/postgres.js';

const called = (send) =>
  new Promise((resolve, reject) => send((error) => (error ? reject(error) : resolve(undefined))));

/** Each driver, and the ways in which ORMs send a statement through it. */
const DRIVERS = {
  pg: {
    database: async () => (await startPostgres()).createDatabase(),
    open: (url) => new pg.Pool({ connectionString: url }),
    connect: (pool) => pool.connect(),
    rows: async (on, sql) => (await on.query(sql)).rows,
    setLastId: "CREATE SEQUENCE ids START 5000; SELECT nextval('ids')",
    lastId: 'SELECT lastval() AS id',
    ways: {
      'a promise': (pool, sql) => pool.query(sql),
      'a callback': (pool, sql) => called((done) => pool.query(sql, done)),
      'an object': (pool, text) => pool.query({ text, rowMode: 'array' }),
      'a line after a comment': (pool, sql) => pool.query(`--add\n${sql}`),
      'a WITH clause': (pool, sql) => pool.query(`WITH w AS (${sql} RETURNING 1) SELECT * FROM w`),
    },
  },
  mysql2: {
    database: () => freshDatabase(),
    open: (url) => mysql.createPool(url).promise(),
    connect: (pool) => pool.getConnection(),
    rows: async (on, sql) => (await on.query(sql))[0],
    setLastId: 'DO LAST_INSERT_ID(5000)',
    lastId: 'SELECT LAST_INSERT_ID() AS id',
    ways: {
      'a promise': (pool, sql) => pool.query(sql),
      'a callback': (pool, sql) => called((done) => pool.pool.query(sql, done)),
      'a prepared statement': (pool, sql) => pool.execute(sql),
    },
  },
};

describe.each(Object.entries(DRIVERS))('with a pool of %s', (_, driver) => {
  const watched = [watch('counts'), watch('unrecorded', { recordedBy: 'app' })];
  let pool, other, app, counts, loads;

  @Injectable()
  class Counts {
    /** Where the next load reads. */
    on;

    @Cacheable({
      dependsOn: () => watched.map((table) => table.all()),
      timeoutMs: 20_000,
      consistency: 'bounded',
    })
    async get(table) {
      loads++;
      return (await driver.rows(this.on, `SELECT n FROM ${table}`))[0].n;
    }
  }

  beforeAll(async () => {
    const [{ url }, redis] = await Promise.all([driver.database(), freshRedis()]);
    [pool, other] = [driver.open(url), driver.open(url)];
    atEndOfFile(() => Promise.all([pool.end(), other.end()]));
    await createBreakwaterTables(pool);
    for (const table of ['counts', 'unrecorded', 'unwatched']) {
      await pool.query(`CREATE TABLE ${table} (n INT)`);
      await pool.query(`INSERT INTO ${table} VALUES (0)`);
    }
    await installTriggers(pool, watched);
    ({ app } = await startHostApp({
      imports: [breakwaterOn(redis, { pool }), BreakwaterModule.forFeature(watched)],
      providers: [Counts],
    }));
    counts = Object.assign(app.get(Counts), { on: pool });
  });

  async function cached(table) {
    await waitFor(async () => {
      loads = 0;
      await counts.get(table);
      return loads === 0;
    });
    return counts.get(table);
  }

  async function inTransaction(work, ending = 'COMMIT') {
    const connection = await driver.connect(pool);
    await connection.query('BEGIN');
    try {
      return await work(connection);
    } finally {
      await connection.query(ending);
      connection.release();
    }
  }

  const ADD = 'UPDATE counts SET n = n + 1';

  it.each(
    Object.entries({
      ...driver.ways,
      'a transaction': (_pool, sql) => inTransaction((connection) => connection.query(sql)),
      'tx.query': (_pool, sql) => app.get(Transactions).run((tx) => tx.query(sql)),
      'a statement on another pool': (_pool, sql) => other.query(sql),
    }),
  )('the writer at once reads what it sent as %s', async (_way, send) => {
    const before = await cached('counts');

    await send(pool, ADD);

    expect(await counts.get('counts')).toBe(before + 1);
  });

  it("what a method read inside its caller's transaction is not stored", async () => {
    await pool.query(ADD);
    const [{ n }] = await driver.rows(pool, 'SELECT n FROM counts');

    const uncommitted = await inTransaction(async (connection) => {
      await connection.query(ADD);
      counts.on = connection;
      return counts.get('counts').finally(() => (counts.on = pool));
    }, 'ROLLBACK');

    expect([uncommitted, await counts.get('counts')]).toEqual([n + 1, n]);
  });

  it('a read inside a transaction sees what that transaction wrote, although there is a copy', async () => {
    const before = await cached('counts');

    const inside = await inTransaction(async (connection) => {
      await connection.query(ADD);
      counts.on = connection;
      return counts.get('counts').finally(() => (counts.on = pool));
    }, 'ROLLBACK');

    expect([inside, await counts.get('counts')]).toEqual([before + 1, before]);
  });

  it('a transaction that has written another table costs no hit', async () => {
    await cached('counts');
    // The first write to a table makes Breakwater look it up.
    const loadsBeside = () =>
      inTransaction(async (connection) => {
        await connection.query('UPDATE unwatched SET n = n + 1');
        loads = 0;
        await counts.get('counts');
        return loads;
      });

    await waitFor(async () => (await loadsBeside()) === 0);
    expect(await loadsBeside()).toBe(0);
  });

  it('what a method read without sending a statement is not stored', async () => {
    await pool.query(ADD);
    // A DataLoader sends it like this: in an async context that is not the load's.
    counts.on = { query: AsyncResource.bind((sql) => pool.query(sql)) };
    loads = 0;

    await counts.get('counts');
    await counts.get('counts').finally(() => (counts.on = pool));

    expect(loads).toBe(2);
  });

  it("a statement that waited for a connection is heard in its sender's async context", async () => {
    const sender = new AsyncLocalStorage();
    const statements = Array.from({ length: 30 }, (_, index) => `SELECT ${index} AS queued`);
    const heardAs = new Map();
    const stop = listen({
      isInLoad: () => true,
      sending: ({ sql }) => void heardAs.set(sql, sender.getStore()),
    });

    await Promise.all(statements.map((sql) => sender.run(sql, () => pool.query(sql))));
    stop();

    expect(statements.map((sql) => heardAs.get(sql))).toEqual(statements);
  });

  it.each([
    ['alone', (sql) => pool.query(sql)],
    ['in a transaction', (sql) => inTransaction((connection) => connection.query(sql))],
    ['on another pool', (sql) => other.query(sql)],
    ['in Transactions.run', (sql) => app.get(Transactions).run((tx) => tx.query(sql))],
  ])('a write that the app forgot to record, sent %s, still shows', async (_way, send) => {
    const before = await cached('unrecorded');

    await send('UPDATE unrecorded SET n = n + 1');

    await waitFor(async () => (await counts.get('unrecorded')) !== before);
    expect(await counts.get('unrecorded')).toBe(before + 1);
  });

  it("recording a forgotten write does not change the id that its sender's session gives", async () => {
    const connection = await driver.connect(pool);
    await connection.query(driver.setLastId);

    await connection.query('UPDATE unrecorded SET n = n + 1');

    const [{ id }] = await driver
      .rows(connection, driver.lastId)
      .finally(() => connection.release());
    expect(Number(id)).toBe(5000);
  });
});
