import { Logger } from '@nestjs/common';
import {
  describeOnMariadb,
  freshRedis,
  privateMariadb,
  privateMysql,
  waitFor,
} from '../support/index.js';
import { pagesDatabase, startPagesApp } from './binlog-app.js';

let redis, server, database, app, warn;

beforeAll(async () => void (redis = await freshRedis()));
beforeEach(async () => {
  database = await pagesDatabase(server);
  warn = jest.spyOn(Logger.prototype, 'warn');
});
afterEach(async () => {
  await app.close();
  warn.mockRestore();
});

async function follow() {
  app = await startPagesApp(database, redis);
  await app.cached('1');
}

/** The gap that is allowed is the first start. */
async function expectFollowedByKey() {
  await database.query("UPDATE pages SET body = 'Changed' WHERE id = 1");
  await app.shows('1', 'Changed');
  await app.shows('2', null);
  await database.query("INSERT INTO pages (id, slug, body) VALUES (2, 'new', 'New')");
  await app.shows('2', 'New');
  await app.cached('1');
  await database.query('DELETE FROM pages WHERE id = 1');
  await app.shows('1', null);
  expect(app.stats().gaps).toBe(1);
  expect(warn.mock.calls.filter(([message]) => /binlog/.test(message))).toEqual([]);
}

function testsForAnyServer() {
  test('statements that only read a followed table empty nothing', async () => {
    await follow();
    for (const statement of [
      'CREATE TABLE backup AS SELECT * FROM pages',
      'CREATE TABLE IF NOT EXISTS pages (id INT)',
      'INSERT INTO backup SELECT * FROM pages',
      'CREATE VIEW counted AS SELECT COUNT(*) AS pages FROM pages',
      'ALTER VIEW counted AS SELECT pages.id FROM pages AS pages',
      'CREATE PROCEDURE clear_pages() TRUNCATE TABLE pages',
      'CREATE INDEX by_body ON pages (body(10))',
      'DROP INDEX by_body ON pages',
      'ALTER TABLE backup RENAME COLUMN body TO pages',
      'ANALYZE TABLE pages',
      'OPTIMIZE TABLE pages',
      'CHECK TABLE pages',
      'FLUSH TABLES pages',
    ]) {
      await database.query(statement);
    }
    await expectFollowedByKey();
  });

  test('following does not pause when the server closes idle connections', async () => {
    await database.query('SET GLOBAL wait_timeout = 1');
    await follow().finally(() => database.query('SET GLOBAL wait_timeout = DEFAULT'));
    // Any connection that has been idle since before this one was opened is gone by then.
    await database.query('DO SLEEP(1.5)');
    await waitFor(() => app.stats().state === 'current');
    await expectFollowedByKey();
  });
}

describe('on the usual server', () => {
  beforeAll(async () => void (server = await privateMysql()));
  testsForAnyServer();

  test('a table with invisible columns is followed by key', async () => {
    await database.query('ALTER TABLE pages ADD secret INT INVISIBLE FIRST');
    if (server.program.flavour === 'mysql') {
      await database.query('CREATE INDEX by_length ON pages ((LENGTH(slug)))');
    }
    await follow();
    await expectFollowedByKey();
  });

  test('a table whose primary key the server made and hides is followed by key', async () => {
    // MariaDB makes no such key, and skips these comments.
    await database.query('DROP TABLE pages');
    await database.query(
      '/*!80030 SET GLOBAL show_gipk_in_create_table_and_information_schema=0 */',
    );
    await database.query('/*!80030 SET sql_generate_invisible_primary_key = ON */');
    await database.query('CREATE TABLE pages (id INT, slug VARCHAR(40), body TEXT)');
    await database.query("INSERT INTO pages VALUES (1, 'home', 'Hello')");
    await follow();
    await expectFollowedByKey();
  });
});

describeOnMariadb('on MariaDB', () => {
  beforeAll(async () => void (server = await privateMariadb()));
  testsForAnyServer();

  const LONG_UNIQUE = 'ALTER TABLE pages ADD UNIQUE (body)';
  const VERSIONING = 'ALTER TABLE pages ADD SYSTEM VERSIONING';
  const KEY_ADDED_LATER = [
    'SET system_versioning_alter_history = KEEP',
    'ALTER TABLE pages CHANGE id old_id INT DEFAULT 7',
    'ALTER TABLE pages ADD id INT DEFAULT 1',
  ];

  test.each([
    ['a long UNIQUE', 'NO_LOG', [LONG_UNIQUE]],
    ['system versioning', 'NO_LOG', [VERSIONING]],
    ['both, and a key added later', 'MINIMAL', [LONG_UNIQUE, VERSIONING, ...KEY_ADDED_LATER]],
    ['both', 'FULL', [LONG_UNIQUE, VERSIONING]],
  ])('a table with %s is followed by key, with row metadata %s', async (_, metadata, changes) => {
    await database.query(`SET GLOBAL binlog_row_metadata = ${metadata}`);
    for (const change of changes) await database.query(change);
    await follow();
    await expectFollowedByKey();
  });
});
