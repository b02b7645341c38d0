import { whileFull } from '../support/host-app.js';
import { freshRedis, privateMysql, waitFor } from '../support/index.js';
import { pagesDatabase, startPagesApp } from './binlog-app.js';
import { connectElsewhere } from '../support/host-database.js';

let mysql, redis, database, app;
let writes = 0;

beforeAll(async () => {
  [mysql, redis] = await Promise.all([privateMysql(), freshRedis()]);
  database = await pagesDatabase(mysql);
  app = await startPagesApp(database, redis);
});

async function inOneSession(statements, url = database.url) {
  const session = await connectElsewhere({ uri: url, multipleStatements: true });
  await session.query(statements).finally(() => session.end());
}

/** Changes the cached page with `statements(update)`, and tells how many gaps that made. */
async function gapsAfter(statements, { follower = app, key = '1' } = {}) {
  await follower.cached(key);
  const { gaps } = follower.stats();
  const body = `Write ${++writes} ${'long enough to compress '.repeat(20)}`;
  await inOneSession(statements(`UPDATE pages SET body = '${body}' WHERE id = 1`));
  await follower.shows(key, body);
  return follower.stats().gaps - gaps;
}

test('a first start is one gap, and the feed becomes current', async () => {
  await app.cached('1');
  expect(app.stats()).toEqual({
    state: 'current',
    leader: true,
    lagMs: expect.any(Number),
    events: 0,
    gaps: 1,
  });
});

test.each([
  ['a minimal row image', (update) => `SET binlog_row_image = MINIMAL; ${update}`],
  [
    'a savepoint',
    (update) => `BEGIN; ${update}; SAVEPOINT s; DELETE FROM pages; ROLLBACK TO s; COMMIT`,
  ],
  [
    'an XA transaction',
    (update) => `XA START 'a'; ${update}; XA END 'a'; XA PREPARE 'a'; DO SLEEP(0.8); XA COMMIT 'a'`,
  ],
  [
    'a one-phase XA transaction',
    (update) => `XA START 'b'; ${update}; XA END 'b'; XA COMMIT 'b' ONE PHASE`,
  ],
  [
    'DDL on other tables',
    (update) =>
      `CREATE TABLE copy LIKE pages; ALTER TABLE copy ADD pages INT; TRUNCATE copy; DROP TABLE copy; ANALYZE TABLE pages; ${update}`,
  ],
])('%s is followed by key', async (_name, statements) => {
  expect(await gapsAfter(statements)).toBe(0);
});

test('another app on the same server follows its own table of the same name', async () => {
  const theirs = await pagesDatabase(mysql);
  const neighbour = await startPagesApp(theirs, redis);
  await neighbour.cached('1');
  const { events } = app.stats();
  await theirs.query("UPDATE pages SET body = 'Theirs'");
  await neighbour.shows('1', 'Theirs');
  await theirs.query('TRUNCATE pages');
  await neighbour.shows('1', null);

  expect(await gapsAfter((update) => update)).toBe(0);
  await waitFor(() => app.stats().events > events);
  expect(app.stats()).toMatchObject({ events: events + 1, gaps: 1 });
  await neighbour.close();
});

test.each([
  ['statement format', (update) => `SET binlog_format = STATEMENT; ${update}`],
  [
    'a swap by RENAME',
    (update) =>
      `CREATE TABLE fresh LIKE pages; INSERT INTO fresh SELECT * FROM pages; ${update.replace('pages', 'fresh')}; RENAME TABLE pages TO old, fresh TO pages; DROP TABLE old`,
  ],
])('%s is a gap', async (_name, statements) => {
  expect(await gapsAfter(statements)).toBe(1);
});

test('a compressed write is shown', async () => {
  const compressed =
    mysql.program.flavour === 'mysql'
      ? (update) => `SET binlog_transaction_compression = ON; ${update}`
      : (update) =>
          `SET GLOBAL log_bin_compress = ON; ${update}; SET GLOBAL log_bin_compress = OFF`;
  // Only MariaDB's compression can be read.
  expect(await gapsAfter(compressed)).toBe(mysql.program.flavour === 'mysql' ? 1 : 0);
});

test('a log that was reset is a gap', async () => {
  const reset = mysql.program.flavour === 'mysql' ? 'RESET BINARY LOGS AND GTIDS' : 'RESET MASTER';
  await app.cached('1');
  await app.close();
  await inOneSession("UPDATE pages SET body = 'Before the reset'");
  // MariaDB refuses until it has noticed that its last reader has gone.
  await waitFor(() => database.query(reset));
  app = await startPagesApp(database, redis);
  await app.shows('1', 'Before the reset');
  expect(app.stats().gaps).toBe(1);
});

test("another server's position is a gap, and our own is not", async () => {
  await app.close();
  app = await startPagesApp(database, redis);
  await app.cached('1');
  expect(app.stats().gaps).toBe(0);

  await app.close();
  await database.query("UPDATE breakwater_binlog SET server = 'another'");
  app = await startPagesApp(database, redis);
  expect(app.stats().gaps).toBe(1);
});

test('a change is shown while Redis is full', async () => {
  await app.cached('1');
  await whileFull(redis, async () => {
    await database.query("UPDATE pages SET body = 'No room'");
    await app.shows('1', 'No room');
  });
});

test('a key that is not the primary key is followed, with a gap where the log omits it', async () => {
  await app.close();
  const options = {
    follower: await startPagesApp(database, redis, { keyColumn: 'slug' }),
    key: 'home',
  };
  expect(await gapsAfter((update) => `INSERT INTO pages (id) VALUES (2); ${update}`, options)).toBe(
    0,
  );
  expect(await gapsAfter((update) => `SET binlog_row_image = MINIMAL; ${update}`, options)).toBe(1);
});
