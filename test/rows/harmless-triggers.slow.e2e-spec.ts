// A write to a watched table does, and reports, what it would without triggers.
import mariadb from 'mariadb';
import mysql from 'mysql2/promise';
import { Session } from '../../src/lib/host/hearing.js';
import { createBreakwaterTables, installTriggers, triggerSql, watch } from '../../src/lib/index.js';
import { describeOnBothServers } from '../support/books-app.js';
import { stopApps } from '../support/host-app.js';
import { otherClient } from '../support/host-database.js';
import { atEndOfFile, freshRedis, waitFor } from '../support/index.js';
import { poolOn, startPoolApp, USERS, users } from '../support/pool-app.js';
import { startPostgres } from '../support/postgres.js';
import { sessionOn, watchedDatabase } from '../support/postgres-triggers.js';

const WRITES = [
  'INSERT INTO posts (id) VALUES (2)',
  'UPDATE posts SET id = 3 WHERE id = 1',
  'DELETE FROM posts',
];

afterEach(stopApps);

describeOnBothServers('a writer', (freshDatabase) => {
  let database, pool, sql;
  beforeAll(async () => {
    database = await freshDatabase();
    pool = poolOn(database.url);
    atEndOfFile(() => pool.end());
    sql = await otherClient(database.url);
    await createBreakwaterTables(pool);
    await sql(USERS);
  });

  async function watchPosts() {
    await sql('DROP TABLE IF EXISTS posts');
    await sql('CREATE TABLE posts (id INT PRIMARY KEY, author INT)');
    await installTriggers(pool, [watch('posts', { by: ['author'] })]);
  }

  it.each([
    ['RENAME COLUMN author TO writer'],
    ['DROP author'],
    ["MODIFY author VARCHAR(9) DEFAULT 'ada'"],
    [`MODIFY author JSON DEFAULT ('{"a": 1}')`],
    ['DROP author, ADD author POINT DEFAULT (POINT(1, 1))'],
  ])('goes on, and the whole table is recorded, after %s', async (change) => {
    await watchPosts();
    await sql(`ALTER TABLE posts ${change}`);
    await sql('INSERT INTO posts (id) VALUES (1)');

    for (const write of WRITES) {
      await sql('DELETE FROM breakwater_outbox');
      expect((await sql(write)).warningStatus).toBe(0);
      expect(await sql('SELECT tags FROM breakwater_outbox LIMIT 1')).toEqual([
        { tags: '["@posts"]' },
      ]);
    }
  });

  it('goes on after the table that its delete cascaded to was dropped', async () => {
    await sql('CREATE TABLE parents (id INT PRIMARY KEY) SELECT 1 AS id');
    await sql(
      'CREATE TABLE children (id INT, FOREIGN KEY (id) REFERENCES parents (id) ON DELETE CASCADE)',
    );
    await installTriggers(pool, [watch('children', { by: ['id'], exactCascades: true })]);
    await sql('DROP TABLE children');

    expect((await sql('DELETE FROM parents')).affectedRows).toBe(1);
  });

  it('fails if the outbox refuses the record', async () => {
    await watchPosts();
    await sql('DELETE FROM breakwater_outbox');
    await sql("ALTER TABLE breakwater_outbox ADD CONSTRAINT refuses CHECK (changes <> '[]')");

    await expect(sql(WRITES[0])).rejects.toThrow(/refuses/);
    await sql('ALTER TABLE breakwater_outbox DROP CONSTRAINT refuses');
  });

  it('that found no outbox holds up its return until it has committed', async () => {
    await watchPosts();
    await sql('RENAME TABLE breakwater_outbox TO model');
    await sql('BEGIN');
    await sql(WRITES[0]);

    const other = await otherClient(database.url);
    const returning = other('CREATE TABLE breakwater_outbox LIKE model');
    const WAITING = `SELECT 1 FROM information_schema.PROCESSLIST
      WHERE DB = DATABASE() AND STATE LIKE '%metadata lock'`;
    try {
      await waitFor(async () => (await database.query(WAITING)).length > 0);
    } finally {
      await sql('COMMIT');
      await returning;
    }
  });

  describe.each([
    ['mysql2', 'query'],
    ['mysql2', 'execute'],
    ['mariadb', 'query'],
    ['mariadb', 'execute'],
  ])('through %s and its %s', (driver, method) => {
    const STATEMENTS = [
      "INSERT INTO $ (name) VALUES ('first')",
      "UPDATE $ SET n = LAST_INSERT_ID(n + 1) WHERE name = 'invoice'",
      "UPDATE $ SET n = LAST_INSERT_ID(n + 1) WHERE name = 'nobody'",
      "INSERT INTO $ (name) VALUES ('invoice') ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id)",
      "INSERT INTO $ (name) VALUES ('invoice') ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id)",
      "INSERT INTO $ (id, name) VALUES (50, 'a') ON DUPLICATE KEY UPDATE n = LAST_INSERT_ID(n + 1)",
      "INSERT INTO $ (id, name) VALUES (50, 'a') ON DUPLICATE KEY UPDATE n = LAST_INSERT_ID(n + 1)",
      "INSERT INTO $ (name, n) VALUES ('order', LAST_INSERT_ID(1))",
      "UPDATE $ SET n = LAST_INSERT_ID(LAST_INSERT_ID() + 1) WHERE name = 'invoice'",
      'UPDATE $ SET unknown = LAST_INSERT_ID(5)',
      "INSERT IGNORE INTO $ (name) VALUES ('invoice'), ('a name that is cut short')",
    ];

    it('is told the same ids, counts and warnings', async () => {
      for (const table of ['plain', 'watched']) {
        await sql(`DROP TABLE IF EXISTS ${table}`);
        await sql(`CREATE TABLE ${table} (
          id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(9) UNIQUE, n INT NOT NULL DEFAULT 0)`);
        await sql(`INSERT INTO ${table} VALUES (7, 'invoice', 1000)`);
      }
      await installTriggers(pool, [users, watch('watched', { by: ['id'] })]);
      const { hostname: host, port, username: user } = new URL(database.url);
      const options = { host, port: Number(port), user, database: database.name };
      async function reportsOf(table) {
        const connection = await { mysql2: mysql, mariadb }[driver].createConnection(options);
        const send = async (text) => {
          const result = await connection[method](text).catch(({ errno }) => ({ errno }));
          return driver === 'mysql2' && !result.errno ? result[0] : result;
        };
        // All are sent at once, so none may get between another and its mending.
        const results = await Promise.all(
          STATEMENTS.flatMap((one) => [
            send(one.replace('$', table)),
            send('SELECT CAST(LAST_INSERT_ID() AS CHAR) AS id'),
          ]),
        );
        await connection.end();
        return results.map((result) => ({ ...result }));
      }
      const expected = await withoutMending(() => reportsOf('plain'));
      await startPoolApp(database.url, await freshRedis());

      expect(await reportsOf('watched')).toEqual(expected);
    });
  });
});

/** The drivers stay wrapped once an app has run, so the server's own answers are taken like this. */
async function withoutMending(work) {
  const begin = jest.spyOn(Session.prototype, 'begin').mockReturnValue(undefined);
  try {
    return await work();
  } finally {
    begin.mockRestore();
  }
}

describe('a writer, on PostgreSQL,', () => {
  const posts = watch('posts', { by: ['id', 'author'] });
  let database, pool;
  const sql = async (text) => (await pool.query(text)).rows;
  const watchPosts = (type = 'int') =>
    watchedDatabase(pool, `CREATE TABLE posts (id serial PRIMARY KEY, author ${type})`, [posts]);
  beforeAll(async () => {
    database = await (await startPostgres()).createDatabase();
    pool = sessionOn(database.url);
  });

  it('gets its own id from lastval()', async () => {
    await watchPosts();
    await sql("SELECT setval('posts_id_seq', 70); INSERT INTO posts DEFAULT VALUES");

    expect(await sql('SELECT lastval()::int')).toEqual([{ lastval: 71 }]);
  });

  it.each([
    ['int', 'RENAME author TO writer'],
    ['int', 'DROP author'],
    ['bytea', 'ALTER author TYPE text'],
  ])('goes on, and the whole table is recorded, after %s and %s', async (type, change) => {
    const { recordOf } = await watchPosts(type);
    await recordOf('INSERT INTO posts (id) VALUES (1)');
    await sql(`ALTER TABLE posts ${change}`);

    for (const write of WRITES) expect(await recordOf(write)).toEqual([['@posts']]);
  });

  it('fails if the outbox refuses the record', async () => {
    await watchPosts();
    await sql('ALTER TABLE breakwater_outbox ADD CONSTRAINT refuses CHECK (false)');

    await expect(sql(WRITES[0])).rejects.toThrow(/refuses/);
  });

  it('uses no subtransaction ids, however often it writes', async () => {
    await watchPosts();
    await sql(`BEGIN; ${'INSERT INTO posts DEFAULT VALUES;'.repeat(100)} COMMIT`);

    expect(
      await sql('SELECT count(*)::int, count(DISTINCT xmin::text)::int ids FROM breakwater_outbox'),
    ).toEqual([{ count: 100, ids: 1 }]);
  });

  it('that has only read a table does not hold up its new triggers', async () => {
    await watchPosts();
    await sql('BEGIN; SELECT FROM posts');

    await database.query(
      `SET LOCAL lock_timeout = 1000; ${await triggerSql(pool, [watch('posts')])}`,
    );

    await sql(`${WRITES[0]}; COMMIT`);
    expect(await sql('SELECT FROM breakwater_outbox')).toHaveLength(1);
  });

  it.each([
    ['has read a table that loses its triggers', 'SELECT FROM notes', 'DELETE FROM notes'],
    ['has written a later table', 'DELETE FROM tags', 'DELETE FROM posts'],
    ['has written an earlier table', 'DELETE FROM posts', 'DELETE FROM tags'],
  ])('that %s does not deadlock with new triggers', async (_, first, second) => {
    const tables = ['posts', 'tags', 'notes'];
    const schema = tables.map((name) => `CREATE TABLE ${name} (id int, author int);`).join('');
    await watchedDatabase(
      pool,
      schema,
      tables.map((name) => watch(name)),
    );
    const script = await triggerSql(pool, [posts, watch('tags', { by: ['id'] })]);
    await sql(`BEGIN; ${first}`);

    const migrating = database.query(`BEGIN; ${script} COMMIT`);
    await waitFor(async () => (await sql('SELECT FROM pg_locks WHERE NOT granted')).length > 0);
    await Promise.all([migrating, sql(second).finally(() => sql('COMMIT'))]);
  });
});
