import { createHash } from 'node:crypto';
import { Logger } from '@nestjs/common';
import { freshRedis, privateMysql, waitFor } from '../support/index.js';
import { pagesDatabase, startPagesApp } from './binlog-app.js';
import { connectElsewhere } from '../support/host-database.js';

/** `pages` and `notes` are followed, and `menus` is not. */
const THREE_CACHES = { others: ['notes', 'menus'], followed: ['notes'] };
const CACHES = { page: 'pages', notes: 'notes', menus: 'menus' };
const MANY_PAGES = `INSERT INTO pages (id, body)
  WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 109)
  SELECT 1000 + a.i * 110 + b.i, 'Bulk' FROM n a, n b`;

let mysql, redis, database, app;

beforeAll(async () => {
  [mysql, redis] = await Promise.all([privateMysql(), freshRedis()]);
});
beforeEach(async () => {
  database = await pagesDatabase(mysql);
  for (const table of THREE_CACHES.others) {
    await inOneSession(
      `CREATE TABLE ${table} LIKE pages; INSERT INTO ${table} SELECT * FROM pages`,
    );
  }
});
afterEach(async () => {
  await app.close();
  jest.restoreAllMocks();
});

async function inOneSession(statements) {
  const session = await connectElsewhere({ uri: database.url, multipleStatements: true });
  await session.query(statements).finally(() => session.end());
}

/** Caches a row of each table, then changes it outside the binlog, so that a reload shows. */
async function startWithOldCopies(options = THREE_CACHES) {
  app = await startPagesApp(database, redis, options);
  for (const [cache, table] of Object.entries(CACHES)) {
    await app.cached('1', cache);
    await inOneSession(`SET sql_log_bin = 0; UPDATE ${table} SET body = 'Reloaded'`);
  }
}

async function expectEmptied(...caches) {
  for (const cache of caches) await app.shows('1', 'Reloaded', cache);
  await app.cached('1');
  for (const cache of Object.keys(CACHES).filter((name) => !caches.includes(name))) {
    expect({ cache, body: await app.read('1', cache) }).toEqual({ cache, body: 'Hello' });
  }
}

const savedPosition = () => database.query('SELECT * FROM breakwater_binlog');

describe('a gap in one table empties its cache and no other', () => {
  test.each([
    ['ALTER', 'ALTER TABLE pages ADD shelf INT FIRST'],
    [
      'TRUNCATE',
      "TRUNCATE pages; SET sql_log_bin = 0; INSERT INTO pages VALUES (1, '', 'Reloaded')",
    ],
    ['a statement of 12,100 rows', MANY_PAGES],
  ])('%s', async (_name, statements) => {
    await startWithOldCopies();
    await inOneSession(`${statements}; SET sql_log_bin = 1; INSERT INTO notes (id) VALUES (9)`);
    await waitFor(() => app.stats().events === 1);
    await expectEmptied('page');
  });

  test('and the keys that change beside it, or after it, are still named', async () => {
    await startWithOldCopies();
    await inOneSession(`BEGIN; ${MANY_PAGES}; UPDATE pages SET slug = 'ignored' WHERE id = 1;
      UPDATE notes SET body = 'Beside'; COMMIT`);
    await app.shows('1', 'Beside', 'notes');
    await app.shows('1', 'Reloaded');
    await app.cached('1');
    await database.query("UPDATE pages SET body = 'After' WHERE id = 1");
    await app.shows('1', 'After');
    await waitFor(() => app.stats().events === 2);
    expect(app.stats().gaps).toBe(2);
  });

  test('once: the next leader starts after it', async () => {
    await startWithOldCopies();
    // The routine save that this causes would not be repeated within a second.
    const before = JSON.stringify(await savedPosition());
    await database.query('INSERT INTO notes (id) VALUES (9)');
    await waitFor(async () => JSON.stringify(await savedPosition()) !== before);
    await database.query('ALTER TABLE pages ADD shelf INT');
    await waitFor(() => app.stats().gaps === 2);
    await app.close();

    app = await startPagesApp(database, redis, THREE_CACHES);
    await database.query('INSERT INTO notes (id) VALUES (10)');
    await waitFor(() => app.stats().events > 0);
    expect(app.stats().gaps).toBe(0);
  });
});

describe('a gap that may concern any table empties the followed caches and no other', () => {
  test('a write in statement format, and the log names the setting', async () => {
    await startWithOldCopies();
    const log = jest.spyOn(Logger.prototype, 'log');
    await inOneSession('SET binlog_format = STATEMENT; INSERT INTO menus (id) VALUES (2)');
    await expectEmptied('page', 'notes');
    expect(log).toHaveBeenCalledWith(expect.stringContaining('Set binlog_format=ROW'));
  });

  test('a first start, from its first read on', async () => {
    await startWithOldCopies();
    await app.close();
    await database.query('DELETE FROM breakwater_binlog');
    app = await startPagesApp(database, redis, THREE_CACHES);
    expect(await app.read('1')).toBe('Reloaded');
    await expectEmptied('page', 'notes');
  });
});

test.each([
  ['one table', 'ALTER TABLE pages ADD shelf INT'],
  ['any table', 'SET binlog_format = STATEMENT; INSERT INTO menus (id) VALUES (2)'],
])('the position does not pass a gap in %s until that is recorded', async (_name, statements) => {
  await startWithOldCopies();
  const warn = jest.spyOn(Logger.prototype, 'warn');
  await database.query(`CREATE TRIGGER refuse BEFORE INSERT ON breakwater_outbox FOR EACH ROW
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'The outbox is closed'`);
  await inOneSession(statements);
  await waitFor(() => warn.mock.calls.some(([line]) => line.includes('ER_SIGNAL_EXCEPTION')));
  await database.query('DROP TRIGGER refuse');
  await app.shows('1', 'Reloaded');
});

test('a gap is shown with the outbox defence off', async () => {
  await startWithOldCopies({ ...THREE_CACHES, breakwater: { disable: ['outbox'] } });
  await database.query('ALTER TABLE pages ADD shelf INT');
  await app.shows('1', 'Reloaded');
  expect(app.stats().leader).toBe(true);
});

test('goes on from a position that was saved before there was a leader', async () => {
  app = await startPagesApp(database, redis);
  await app.cached('1');
  await app.close();
  const storedFeed = createHash('sha1')
    .update('{"table":"pages","cache":"page","keyColumn":"id"}')
    .digest('hex');
  await database.query('UPDATE breakwater_binlog SET feed = ?', [storedFeed]);
  await database.query('DELETE FROM breakwater_binlog_leader');
  await database.query("UPDATE pages SET body = 'During the upgrade'");

  app = await startPagesApp(database, redis);
  await app.shows('1', 'During the upgrade');
  expect(app.stats().gaps).toBe(0);
});
