// Databases that earlier versions wrote, with their triggers, logs and waiting outbox rows.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createConnection } from 'mysql2/promise';
import pg from 'pg';
import { createBreakwaterTables, installTriggers } from '../../src/lib/index.js';
import { outboxDrained } from '../support/freshness.js';
import { stopApps } from '../support/host-app.js';
import {
  eventually,
  freshDatabase,
  freshRedis,
  runBreakwater,
  startStack,
} from '../support/index.js';
import { poolOn, startPoolApp, users } from '../support/pool-app.js';
import { startPostgres } from '../support/postgres.js';

/** A receipt belongs to the key that made it. */
const API_KEY = 'a-key-for-making-the-dump';
/** Each dump is named after the commit that wrote it. */
const [WITHOUT_LOG, WITH_LOG] = ['fee72d2', '9f53b29'];
const stored = (commit, name) =>
  readFileSync(join(import.meta.dirname, `upgrade-dumps/${commit}-${name}`), 'utf8');

const LOADERS = {
  async MySQL(commit) {
    const database = await freshDatabase();
    const [{ version }] = await database.query('SELECT VERSION() AS version');
    const collation = version.includes('MariaDB') ? 'utf8mb4_general_ci' : '$&';
    const session = await createConnection({ uri: database.url, multipleStatements: true });
    await session.query(stored(commit, 'mysql.sql').replaceAll('utf8mb4_0900_ai_ci', collation));
    await session.end();
    return database;
  },
  async PostgreSQL(commit) {
    const database = await (await startPostgres()).createDatabase();
    const session = new pg.Client(database.url);
    await session.connect();
    await session.query(stored(commit, 'postgres.sql'));
    await session.end();
    return database;
  },
};

afterEach(stopApps);

it.each(Object.keys(LOADERS))('caches with the old tables and triggers on %s', async (name) => {
  const database = await LOADERS[name](WITH_LOG);
  const logText = async () => JSON.stringify(await database.query('SELECT * FROM breakwater_log'));
  expect(await logText()).toContain('ADA@EXAMPLE.COM');
  expect(await database.query('SELECT 1 FROM breakwater_outbox')).not.toEqual([]);

  const app = await startPoolApp(database.url, await freshRedis());
  await app.trusted();
  const emails = await Promise.all([1, 2, 3].map(async (id) => (await app.ask(id))[0]));
  expect(emails).toEqual(['ada@example.com', 'waiting@example.com', undefined]);
  await outboxDrained(database);
  await eventually(async () => expect(await logText()).not.toMatch(/example/i));

  async function expectOnlyOneRowToChange(email) {
    await eventually(async () => {
      await outboxDrained(database);
      for (const id of [1, 2]) expect((await app.ask(id))[1]).toBe('local');
    });
    await database.query(`UPDATE users SET email = '${email}' WHERE id = 2`);
    expect(await app.ask(2)).toEqual([email, 'origin']);
    expect(await app.ask(1)).toEqual(['ada@example.com', 'local']);
  }
  await expectOnlyOneRowToChange('by the old triggers');

  const pool = poolOn(database.url);
  await createBreakwaterTables(pool);
  await installTriggers(pool, [users]);
  await pool.end();
  await eventually(() => expectOnlyOneRowToChange(`by the new triggers ${performance.now()}`));
  expect(app.heartbeat.state.epochsMinted).toBe(0);
});

describe.each([WITHOUT_LOG, WITH_LOG])('the service, on the database of %s', (commit) => {
  const recorded = JSON.parse(stored(commit, 'answers.json'));
  let database, instance, before, migrated;

  const rowsOf = (table) => database.query(`SELECT * FROM ${table} ORDER BY 1, 2`);
  const contents = () =>
    Promise.all(['products', 'deduction_receipts', 'breakwater_outbox'].map(rowsOf));
  const send = (method, path, body, headers) =>
    instance.http.send(method, path, body, { ...headers, authorization: `Bearer ${API_KEY}` });

  async function expectRecordedAnswer({ method, path, body, headers, answer }) {
    const reply = await send(method, path, body, headers);
    // A problem names its request.
    const withoutId = (text) => text.replace(/"requestId":"[^"]*"/, '');
    expect([reply.status, withoutId(reply.text), reply.headers.etag]).toEqual([
      answer.status,
      withoutId(answer.text),
      answer.etag,
    ]);
  }

  beforeAll(async () => {
    database = await LOADERS.MySQL(commit);
    // The service deletes old receipts and baskets.
    for (const table of ['deduction_receipts', ...(commit === WITH_LOG ? ['baskets'] : [])]) {
      await database.query(`UPDATE ${table} SET created_at = UTC_TIMESTAMP(3)`);
    }
    before = await contents();
    await runBreakwater(['migrate'], { DATABASE_URL: database.url });
    migrated = await contents();
    instance = (await startStack({ database, env: { API_KEYS: API_KEY } })).instance();
    await outboxDrained(database);
  });

  it('keeps every product, receipt and waiting outbox row through the migrations', () => {
    for (const rows of before) expect(rows).not.toEqual([]);
    expect(migrated).toMatchObject(before);
  });

  it('moves the waiting rows to the log, where they outdate any copy of their products', async () => {
    const changes = before[2].flatMap((row) => JSON.parse(row.changes));
    const keys = changes.flatMap((change) => (change.cache === 'product' ? change.keys : []));
    const tags = (await rowsOf('breakwater_log')).flatMap((row) => JSON.parse(row.tags));
    expect(keys).not.toEqual([]);
    expect(tags).toEqual(expect.arrayContaining(keys.map((id) => `product:${id}`)));
  });

  it('gives the old bodies and ETags, and sells nothing twice', async () => {
    for (const exchange of recorded) await expectRecordedAnswer(exchange);
    expect(await rowsOf('products')).toEqual(before[0]);
  });

  it('gives them from its cache too, and takes the old ETags in conditions', async () => {
    const reads = recorded.filter(
      ({ path, answer }) => /^\/products\/\d+$/.test(path) && answer.etag,
    );
    expect(reads).not.toEqual([]);
    for (const read of reads) {
      const { path, answer } = read;
      await eventually(async () => expect((await send('GET', path)).detail).toBe('local'));
      await expectRecordedAnswer(read);
      expect((await send('GET', path, undefined, { 'if-none-match': answer.etag })).status).toBe(
        304,
      );
      for (const status of [200, 412]) {
        const reply = await send('PATCH', path, { name: 'New' }, { 'if-match': answer.etag });
        expect(reply.status).toBe(status);
      }
    }
  });

  it('repeats an old refusal from its receipt, although the sale would now succeed', async () => {
    await database.query(
      "INSERT INTO products (id, sku, name, price, stock) VALUES (999, 'NEW', 'New', 1, 5)",
    );
    await database.query('UPDATE products SET stock = 2000000');
    for (const sale of recorded.filter(({ method }) => method === 'POST')) {
      await expectRecordedAnswer(sale);
    }
  });
});
