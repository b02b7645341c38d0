import { readFileSync } from 'node:fs';
import mysql from 'mysql2';
import pg from 'pg';
import { DataSource } from 'typeorm';
import {
  BreakwaterHealthIndicator,
  BreakwaterModule,
  CacheService,
  createBreakwaterTables,
  Database,
  defineCache,
  Heartbeat,
  invalidateEverything,
  isUnavailable,
  keys,
  Transactions,
} from '../../src/lib/index.js';
import { ChangeTables } from '../../src/lib/stores/database/change-tables.js';
import { InstanceTable } from '../../src/lib/stores/database/instance-table.js';
import { breakwaterOn, startHostApp } from '../support/host-app.js';
import { atEndOfFile, freshDatabase, freshRedis, waitFor } from '../support/index.js';
import { startPostgres } from '../support/postgres.js';

let postgres, redis;
beforeAll(async () => ([postgres, redis] = await Promise.all([startPostgres(), freshRedis()])));

async function dataSourceOn(type, { url }) {
  const dataSource = await new DataSource({ type, url }).initialize();
  atEndOfFile(() => dataSource.destroy());
  return { dataSource };
}

function closedAtEnd(pool) {
  atEndOfFile(() => pool.end());
  return { pool };
}

const HOSTS = {
  'TypeORM on MySQL': async () => dataSourceOn('mysql', await freshDatabase()),
  'a mysql2 pool with callbacks, and rows as arrays': async () =>
    closedAtEnd(mysql.createPool({ uri: (await freshDatabase()).url, rowsAsArray: true })),
  'a mysql2 pool with promises': async () =>
    closedAtEnd(mysql.createPool((await freshDatabase()).url).promise()),
  'TypeORM on PostgreSQL': async () => dataSourceOn('postgres', await postgres.createDatabase()),
  'a pg pool': async () =>
    closedAtEnd(new pg.Pool({ connectionString: (await postgres.createDatabase()).url })),
};

async function start(host) {
  const options = await HOSTS[host]();
  const source = options.dataSource ?? options.pool;
  await Promise.all([createBreakwaterTables(source), createBreakwaterTables(source)]);
  const database = new Database(source);
  await database.write('CREATE TABLE notes (id INT PRIMARY KEY, body VARCHAR(50))');
  const note = defineCache({
    name: 'note',
    key: keys.text,
    loadOne: async (id) => (await database.read(`SELECT body FROM notes WHERE id = ${+id}`))[0],
    timeoutMs: 20_000,
    dependsOn: () => [],
  });
  const { app, close } = await startHostApp({
    imports: [breakwaterOn(redis, options), BreakwaterModule.forFeature([note])],
  });
  const ids = async () =>
    (await database.read('SELECT id FROM notes ORDER BY id')).map((n) => n.id);
  const transactions = app.get(Transactions);
  return { app, close, source, database, note, ids, transactions, caches: app.get(CacheService) };
}

const insert = (tx, id) => tx.execute(`INSERT INTO notes VALUES (${id}, 'new')`);

describe.each(Object.keys(HOSTS))('through %s', (name) => {
  let host;
  beforeAll(async () => (host = await start(name)));
  beforeEach(() => host.database.write('DELETE FROM notes'));
  afterAll(() => host.close());

  it('a write shows at once, and its key reaches the log as it was given', async () => {
    const { app, caches, note, transactions, database } = host;
    const awkward = String.raw`'); \' "é😀 $1 ? \\`;
    expect(await caches.get(note, '1')).toBeUndefined();

    const { affected } = await transactions.run((tx) => {
      tx.invalidate(note, '1', awkward);
      return insert(tx, 1);
    });

    expect([affected, await caches.get(note, '1')]).toEqual([1, { body: 'new' }]);
    await waitFor(
      async () => (await database.read('SELECT 1 FROM breakwater_outbox')).length === 0,
    );
    const log = await database.read('SELECT tags FROM breakwater_log');
    const tags = log.flatMap((row) => JSON.parse(row.tags));
    expect(tags.filter((tag) => tag.endsWith(awkward))).toHaveLength(1);
    expect(app.get(Heartbeat).state).toMatchObject({ trusted: true, epochsMinted: 0 });
  });

  it('a nested transaction that fails is undone alone', async () => {
    await host.transactions.run(async (tx) => {
      await insert(tx, 1);
      const failing = host.transactions.run(async (inner) => {
        await insert(inner, 2);
        await insert(inner, 1);
      });
      await expect(failing).rejects.toThrow(/duplicate/i);
      await insert(tx, 3);
    });

    expect(await host.ids()).toEqual([1, 3]);
  });

  it("the work's own error reaches the caller, also after a statement has failed", async () => {
    const taken = new Error('That id is taken');
    const writing = host.transactions.run(async (tx) => {
      await insert(tx, 1);
      await insert(tx, 1).catch(() => Promise.reject(taken));
    });

    await expect(writing).rejects.toBe(taken);
    expect(await host.ids()).toEqual([]);
  });

  it('a transaction that is over runs no more statements', async () => {
    const tx = await host.transactions.run(async (open) => open);

    await expect(waitFor(() => tx.query('SELECT 1').then(() => false, Boolean))).resolves.toBe(
      true,
    );
  });

  it('the server ends a read at its limit, and that counts as an outage', async () => {
    const [sleep, parameters] =
      host.database.dialect === 'mysql'
        ? ['SELECT 1 FROM breakwater_epoch WHERE SLEEP(?)', [30]]
        : ['SELECT pg_sleep($1)', [30]];
    const error = await host.database.read(sleep, parameters, 600).catch((thrown) => thrown);

    expect(error.message).toMatch(/interrupted|statement timeout/);
    expect(isUnavailable(error)).toBe(true);
  });

  it('invalidateEverything starts a new epoch', async () => {
    const heartbeat = host.app.get(Heartbeat);
    const { epoch } = heartbeat.state;

    await invalidateEverything(host.source);
    await heartbeat.beat();

    expect(heartbeat.state.epoch).toMatch(/^[\da-f-]{36}$/);
    expect(heartbeat.state.epoch).not.toBe(epoch);
  });

  it('health names the kind of database', () => {
    const stores = host.app.get(BreakwaterHealthIndicator).stores();

    expect(stores[host.database.dialect]).toEqual({ status: 'up' });
  });
});

describe.each(['TypeORM on PostgreSQL', 'a pg pool'])('through %s, COMMIT', (name) => {
  let host;
  beforeAll(async () => (host = await start(name)));
  afterAll(() => host.close());

  it.each([
    ['keys to invalidate', (tx) => tx.invalidate(host.note, '1')],
    ['nothing to invalidate', () => undefined],
  ])('fails with the error that the work caught, given %s', async (_, record) => {
    const writing = host.transactions.run(async (tx) => {
      await insert(tx, 1);
      await insert(tx, 1).catch(() => undefined);
      record(tx);
    });

    await expect(writing).rejects.toThrow(/duplicate key/);
    expect(await host.ids()).toEqual([]);
  });

  it('gives the error of a deferred constraint, and does not call its outcome unknown', async () => {
    await host.database.write('CREATE TABLE late (n INT UNIQUE DEFERRABLE INITIALLY DEFERRED)');

    const writing = host.transactions.run((tx) => tx.query('INSERT INTO late VALUES (1), (1)'));

    await expect(writing).rejects.toMatchObject({ code: '23505' });
  });
});

it('on PostgreSQL, the permissions in the docs are enough for each statement of its own', async () => {
  const { url, query } = await postgres.createDatabase();
  await createBreakwaterTables(closedAtEnd(new pg.Pool({ connectionString: url })).pool);
  const [, grants] = /```sql postgres\n([^`]+)/.exec(readFileSync('docs/databases.md', 'utf8'));
  await query(`CREATE ROLE app LOGIN; ${grants}`);
  const connectionString = Object.assign(new URL(url), { username: 'app' }).href;
  const database = new Database(closedAtEnd(new pg.Pool({ connectionString })).pool);
  const [tables, instances] = [new ChangeTables(database), new InstanceTable(database)];

  await database.lend(5000, (connection) => tables.addToOutbox(connection, '[]', '["a"]'));
  const { outbox, log } = await tables.snapshot(0, 10, 10);
  const logged = await tables.appendToLog(log[0], '["a"]');
  expect(await tables.appendToLog(log[0], '["too late"]')).toBeUndefined();
  await tables.removeFromOutbox(outbox, { ...logged, token: 'lost' });
  await tables.removeFromOutbox([{ ...outbox[0], createdAt: '1' }], logged);
  expect((await tables.snapshot(0, 10, 10)).outbox).toHaveLength(1);
  await tables.removeFromOutbox(outbox, logged);
  await tables.pruneLog(logged);
  await tables.changeEpoch();
  await tables.startAgain();
  for (const id of ['a', 'b', 'b', 'c']) {
    await instances.checkIn({ id, watching: true, report: `"${id}'s"`, aheadMs: 60_000 });
  }
  await instances.leave('c');

  expect(await tables.snapshot(0, 10, 10)).toMatchObject({ outbox: [], log: [logged] });
  const ownAgeMs = expect.closeTo(-60_000, -5);
  expect(await instances.count('a')).toEqual({ live: 2, watchers: 1, ownAgeMs });
  expect((await instances.count('c')).ownAgeMs).toBeUndefined();
  expect(await instances.others('a')).toMatchObject([{ id: 'b', report: `"b's"` }]);
});

describe('on PostgreSQL, an error is an outage', () => {
  it('if a connection of the pool was refused, but not if another socket was', async () => {
    const server = await startPostgres();
    const { pool } = closedAtEnd(new pg.Pool({ connectionString: server.url }));
    await new Database(pool).read('SELECT 1');
    await server.stop();
    await waitFor(() => pool.totalCount === 0);

    const errors = await Promise.all(
      [pool.query('SELECT 1'), pool.connect(), new pg.Client(server.url).connect()].map((attempt) =>
        attempt.catch((error) => error),
      ),
    );

    expect(errors.map(({ code }) => code)).toEqual(Array(3).fill('ECONNREFUSED'));
    expect(errors.map(isUnavailable)).toEqual([true, true, false]);
  });

  it("never for the app's own mistakes", async () => {
    const { pool } = closedAtEnd(new pg.Pool({ connectionString: postgres.url }));
    const mistakes = [['SELECT $1, $2', [1]], ['SELECT 1 / 0'], ['SELECT $1::int', ['x']], ['NO']];

    for (const mistake of mistakes) {
      const error = await pool.query(...mistake).catch((thrown) => thrown);
      expect([error instanceof pg.DatabaseError, isUnavailable(error)]).toEqual([true, false]);
    }
  });
});

describe('the boot names the fix', () => {
  const note = defineCache({
    name: 'n',
    key: keys.text,
    loadOne: async () => 1,
    dependsOn: () => [],
  });
  const boot = (options) =>
    startHostApp({ imports: [breakwaterOn(redis, options), BreakwaterModule.forFeature([note])] });

  it.each([
    ['one connection', () => ({ pool: new pg.Client() }), /pool must be a pool from/],
    ['a pool as dataSource', () => ({ dataSource: new pg.Pool() }), /as `pool`/],
  ])('for %s', async (_, options, message) => {
    await expect(boot(await options())).rejects.toThrow(message);
  });
});
