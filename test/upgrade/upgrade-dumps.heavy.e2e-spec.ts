// Databases that an earlier version wrote, with its triggers, its log and its waiting outbox rows.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createConnection } from 'mysql2/promise';
import pg from 'pg';
import { createBreakwaterTables, installTriggers } from '../../src/lib/index.js';
import { outboxDrained } from '../support/freshness.js';
import {
  eventually,
  freshDatabase,
  freshRedis,
  runBreakwater,
  startStack,
} from '../support/index.js';
import { poolOn, startUsersApp, stopUsersApps, users } from '../support/pool-app.js';
import { startPostgres } from '../support/postgres.js';

/** A receipt belongs to the key that made it. */
const API_KEY = 'a-key-for-making-the-dump';
const stored = (name) =>
  readFileSync(join(import.meta.dirname, `upgrade-dumps/9f53b29-${name}`), 'utf8');

const LOADERS = {
  async MySQL() {
    const database = await freshDatabase();
    const [{ version }] = await database.query('SELECT VERSION() AS version');
    const collation = version.includes('MariaDB') ? 'utf8mb4_general_ci' : '$&';
    const session = await createConnection({ uri: database.url, multipleStatements: true });
    await session.query(stored('mysql.sql').replaceAll('utf8mb4_0900_ai_ci', collation));
    await session.end();
    return database;
  },
  async PostgreSQL() {
    const database = await (await startPostgres()).createDatabase();
    const session = new pg.Client(database.url);
    await session.connect();
    await session.query(stored('postgres.sql'));
    await session.end();
    return database;
  },
};

afterEach(stopUsersApps);

it.each(Object.keys(LOADERS))('caches with the old tables and triggers on %s', async (name) => {
  const database = await LOADERS[name]();
  const logText = async () => JSON.stringify(await database.query('SELECT * FROM breakwater_log'));
  expect(await logText()).toContain('ADA@EXAMPLE.COM');
  expect(await database.query('SELECT 1 FROM breakwater_outbox')).not.toEqual([]);

  const app = await startUsersApp(database.url, await freshRedis());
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

it("gives the service's old answers, and sells nothing twice", async () => {
  const database = await LOADERS.MySQL();
  for (const table of ['deduction_receipts', 'baskets']) {
    await database.query(`UPDATE ${table} SET created_at = UTC_TIMESTAMP(3)`);
  }
  const products = await database.query('SELECT * FROM products');

  await runBreakwater(['migrate'], { DATABASE_URL: database.url });
  const stack = await startStack({ database, env: { API_KEYS: API_KEY } });
  await outboxDrained(database);

  for (const { method, path, body, headers, answer } of JSON.parse(stored('answers.json'))) {
    const authorization = `Bearer ${API_KEY}`;
    const reply = await stack
      .instance()
      .http.send(method, path, body, { ...headers, authorization });
    expect([reply.status, reply.json(), reply.headers.etag]).toEqual([
      answer.status,
      JSON.parse(answer.text),
      answer.etag,
    ]);
  }
  expect(await database.query('SELECT * FROM products')).toEqual(products);
});
