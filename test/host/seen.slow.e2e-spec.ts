// The rule "store only what was seen": a value is stored only if its statements show that it may be.
import { AsyncLocalStorage } from 'node:async_hooks';
import { Controller, Get, Injectable } from '@nestjs/common';
import { createNamespace, destroyNamespace } from 'cls-hooked';
import mariadb from 'mariadb';
import mysql from 'mysql2/promise';
import pg from 'pg';
import {
  BreakwaterModule,
  Cacheable,
  CacheService,
  createBreakwaterTables,
  Database,
  installTriggers,
  watch,
} from '../../src/lib/index.js';
import { keptLog } from '../support/kept-log.js';
import { breakwaterOn, startHostApp, untilTrusted } from '../support/host-app.js';
import { atEndOfFile, freshDatabase, freshRedis, privateMysql, waitFor } from '../support/index.js';
import { startPostgres } from '../support/postgres.js';

const posts = watch('posts', { by: ['id'] });
const authors = watch('authors', { by: ['id'] });
const onPost = () => [posts.where({ id: 1 })];
const ttlIsEnough = () => [];

const SERVERS = {
  MySQL: {
    database: () => freshDatabase(),
    // A second server, with a database of the same name.
    twinOf: async ({ url }) => {
      const twin = new URL(new URL(url).pathname, (await privateMysql()).url);
      const admin = await mysql.createConnection(new URL('/', twin).href);
      await admin.query(`CREATE DATABASE ${twin.pathname.slice(1)}`);
      await admin.end();
      return twin.href;
    },
    open: (url, size = 10) => mysql.createPool({ uri: url, connectionLimit: size }),
    connect: (pool) => pool.getConnection(),
    rows: async (on, sql) => (await on.query(sql))[0],
    createFunction:
      'CREATE FUNCTION count_posts() RETURNS INT READS SQL DATA RETURN (SELECT COUNT(*) FROM posts)',
    ofSession: 'SELECT @tenant, title FROM posts',
    changeTimeZone: "SET time_zone = '+05:00'",
    random: 'RAND()',
  },
  PostgreSQL: {
    database: async () => (await startPostgres()).createDatabase(),
    twinOf: async ({ name }) => {
      const twin = await startPostgres();
      await (await twin.createDatabase()).query(`CREATE DATABASE ${name}`);
      return new URL(name, twin.url).href;
    },
    open: (url, size = 10) =>
      new pg.Pool({ connectionString: url, max: size }).on('error', () => 0),
    connect: (pool) => pool.connect(),
    rows: async (on, sql) => (await on.query(sql)).rows,
    createFunction:
      "CREATE FUNCTION count_posts() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM posts'",
    ofSession: "SELECT current_setting('app.tenant', true), title FROM posts",
    changeTimeZone: "SET TIME ZONE 'Asia/Tokyo'",
    random: 'random()',
  },
};

describe.each(Object.entries(SERVERS))('on %s', (serverName, server) => {
  const logger = keptLog();
  const [tenant, requestId] = [new AsyncLocalStorage(), new AsyncLocalStorage()];
  let database, pool, app, http;
  let routeLoads = 0;
  let names = 0;

  const openPool = (url, size) => {
    const opened = server.open(url, size);
    atEndOfFile(() => opened.end().catch(() => undefined));
    return opened;
  };
  const query = (sql, on = pool) => server.rows(on, sql);

  @Injectable()
  @Controller()
  class Titles {
    @Get('title')
    @Cacheable({ dependsOn: onPost, timeoutMs: 20_000 })
    async title() {
      routeLoads++;
      return (await query('SELECT title FROM posts WHERE id = 1'))[0].title;
    }
  }

  beforeAll(async () => {
    database = await server.database();
    // The app's pool is not Breakwater's, as with an ORM that keeps its own.
    pool = openPool(database.url);
    await createBreakwaterTables(pool);
    for (const sql of [
      'CREATE TABLE posts (id INT PRIMARY KEY, title VARCHAR(50))',
      'CREATE TABLE teams (id INT PRIMARY KEY)',
      `CREATE TABLE authors (id INT PRIMARY KEY, name VARCHAR(50), team INT,
         FOREIGN KEY (team) REFERENCES teams (id) ON DELETE CASCADE)`,
      'CREATE TABLE visits (id INT PRIMARY KEY)',
      'CREATE TABLE countries (id INT PRIMARY KEY)',
      'CREATE VIEW bylines AS SELECT p.id, a.name FROM posts p JOIN authors a ON a.id = p.id',
      "INSERT INTO posts VALUES (1, 'first')",
      "INSERT INTO authors VALUES (1, 'Ann', NULL)",
      server.createFunction,
    ]) {
      await query(sql);
    }
    await installTriggers(pool, [posts, authors]);
    const options = {
      url: database.url,
      tenant: () => tenant.getStore(),
      harmlessContexts: [requestId],
      unchangingTables: ['Countries'],
    };
    ({ app, http } = await startHostApp(
      {
        imports: [
          breakwaterOn(await freshRedis(), options),
          BreakwaterModule.forFeature([posts, authors]),
        ],
        controllers: [Titles],
      },
      { logger },
    ));
    await untilTrusted(app);
  });

  /** A new cached value. `loads` counts the runs of `load`. */
  function valueOf(load, dependsOn = onPost, consistency = 'strong') {
    const name = `value-${names++}`;
    const value = {
      loads: 0,
      get: () =>
        app
          .get(CacheService)
          .getOrLoad({ name, dependsOn, consistency, timeoutMs: 20_000 }, async () => {
            value.loads++;
            return load();
          }),
      async isHit() {
        const before = value.loads;
        await value.get();
        return value.loads === before;
      },
      untilHit: () => waitFor(() => value.isHit()),
      /** What the log gave as the reason why it is not stored. */
      async refusal() {
        await value.get();
        expect(await value.isHit()).toBe(false);
        return logger.lines.filter((line) => line.includes(`"${name}" is not cached`)).join();
      },
    };
    return value;
  }

  async function withConnection(work, from = pool) {
    const connection = await server.connect(from);
    try {
      return await work(connection);
    } finally {
      connection.release();
    }
  }

  describe.each([
    ['depends on rows', onPost],
    ['relies on its TTL', ttlIsEnough],
  ])('a value that %s', (_, dependsOn) => {
    const refusalOf = (load) => valueOf(load, dependsOn).refusal();

    it('is stored after a plain read', async () => {
      const value = valueOf(() => query('SELECT title FROM posts'), dependsOn);

      await value.untilHit();

      expect(await value.get()).toEqual(await query('SELECT title FROM posts'));
    });

    it("is stored by its first load, although the connection's set-up is still running", async () => {
      const fresh = openPool(database.url, 1);
      const setUp = (connection) => {
        for (const sql of [server.changeTimeZone, server.ofSession])
          connection.query(sql, () => undefined);
      };
      fresh.on(serverName === 'MySQL' ? 'connection' : 'connect', setUp);
      const value = valueOf(() => query('SELECT title FROM posts', fresh), dependsOn);

      await value.get();

      expect(await value.isHit()).toBe(true);
    });

    it('is stored after a read in a transaction of its own', async () => {
      const read = async (connection) => {
        await connection.query('START TRANSACTION');
        return query('SELECT title FROM posts', connection).finally(() =>
          connection.query('COMMIT'),
        );
      };

      expect(await valueOf(() => withConnection(read), dependsOn).untilHit()).toBe(true);
    });

    it('is not stored if it has caught a failed query', async () => {
      const load = () => query('SELECT missing FROM posts').catch(() => []);

      expect(await refusalOf(load)).toMatch(/statements failed/);
    });

    it('is not stored if it has caught a failure of Database.read', async () => {
      const load = () =>
        app
          .get(Database)
          .read('SELECT missing FROM posts')
          .catch(() => []);

      expect(await refusalOf(load)).toMatch(/statements failed/);
    });

    it('is not stored if a pool gave it no connection', async () => {
      const closed = openPool(database.url);
      await closed.end();
      const load = async () => [
        await query('SELECT title FROM posts'),
        await query('SELECT title FROM posts', closed).catch(() => []),
      ];

      expect(await refusalOf(load)).toMatch(/statements failed/);
    });

    it('is not stored if it did not wait for a statement', async () => {
      const lock = serverName === 'MySQL' ? 'SELECT SLEEP(0.5)' : 'SELECT pg_sleep(0.5)';
      const running = [];
      const load = async () => {
        const connection = await server.connect(pool);
        running.push(connection.query(lock).finally(() => connection.release()));
        return 'gave up';
      };

      expect(await refusalOf(load)).toMatch(/ended before/);
      await Promise.all(running);
    });

    it('is not stored if it gave up waiting for a connection', async () => {
      const single = openPool(database.url, 1);
      const waiting = [];
      const load = async () => {
        waiting.push(query('SELECT title FROM posts', single));
        return query('SELECT title FROM posts');
      };

      expect(await withConnection(() => refusalOf(load), single)).toMatch(/ended before/);
      await Promise.all(waiting);
    });

    it.each([
      ['writes', 'DELETE FROM visits'],
      ['locks', 'SELECT title FROM posts FOR UPDATE'],
    ])('is not stored if it %s', async (_what, sql) => {
      expect(await refusalOf(() => query(sql).then(() => 1))).toMatch(/writes, locks or sets/);
    });

    it("is not stored if it read in its caller's transaction", async () => {
      const refusal = await withConnection(async (connection) => {
        await connection.query('BEGIN');
        const load = () => query('SELECT title FROM posts', connection);
        return refusalOf(load).finally(() => connection.query('ROLLBACK'));
      });

      expect(refusal).toMatch(/caller's transaction/);
    });

    it("is not stored if it read a session's setting", async () => {
      expect(await refusalOf(() => query(server.ofSession))).toMatch(/differs by session/);
    });

    it("is not stored if its connection's time zone was changed", async () => {
      const single = openPool(database.url, 1);
      const load = () => query('SELECT title FROM posts', single);
      await valueOf(load, dependsOn).untilHit();

      await single.query(server.changeTimeZone);

      expect(await refusalOf(load)).toMatch(/time zone/);
    });

    it('is not stored if the time zone was changed before any load had used the connection', async () => {
      const single = openPool(database.url, 1);
      await single.query('SELECT 1');
      await single.query(server.changeTimeZone);

      expect(await refusalOf(() => query('SELECT title FROM posts', single))).toMatch(/time zone/);
    });

    it('is not stored if it read a namespace of cls-hooked', async () => {
      const namespace = createNamespace('user');
      const load = async () => [namespace.get('id'), await query('SELECT title FROM posts')];

      expect(await refusalOf(load).finally(() => destroyNamespace('user'))).toMatch(
        /async context/,
      );
    });

    it('is not stored if its connection finds the table somewhere else', async () => {
      const single = openPool(database.url, 1);
      const other = `tenant_${names}_${process.pid}`;
      await single.query(`CREATE SCHEMA ${other}`);
      await single.query(`CREATE TABLE ${other}.posts (title VARCHAR(50))`);
      await single.query(serverName === 'MySQL' ? `USE ${other}` : `SET search_path = ${other}`);

      expect(await refusalOf(() => query('SELECT title FROM posts', single))).toMatch(
        /search_path/,
      );
    });

    it('is not stored if it read an async context', async () => {
      const user = new AsyncLocalStorage();
      const load = async () => [user.getStore(), await query('SELECT title FROM posts')];

      expect(await refusalOf(load)).toMatch(
        /async context \(at .*seen\..*e2e-spec.*harmlessContexts/,
      );
    });

    it("is stored if it read the tenant's context, a harmless one, or only ran in its own", async () => {
      const own = new AsyncLocalStorage();
      const load = async () => [
        tenant.getStore() ?? requestId.getStore(),
        await own.run(1, () => query('SELECT title FROM posts')),
      ];

      expect(await valueOf(load, dependsOn).untilHit()).toBe(true);
    });
  });

  it('a value from another server is not stored', async () => {
    const twin = openPool(await server.twinOf(database));
    await twin.query('CREATE TABLE posts (id INT PRIMARY KEY, title VARCHAR(50))');

    for (const dependsOn of [onPost, ttlIsEnough]) {
      const value = valueOf(() => query('SELECT title FROM posts', twin), dependsOn);
      expect(await value.refusal()).toMatch(/replica/);
    }
  });

  it.each([
    ['a join', 'SELECT name FROM posts p JOIN authors a ON a.id = p.id'],
    ['a subquery', 'SELECT (SELECT name FROM authors a WHERE a.id = p.id) AS name FROM posts p'],
    ['a view', 'SELECT name FROM bylines'],
  ])('a watched table that dependsOn forgot counts, in %s', async (how, sql) => {
    const value = valueOf(() => query(sql));
    await value.untilHit();

    await query(`UPDATE authors SET name = '${how}'`);

    expect(await value.get()).toEqual([{ name: how }]);
  });

  it('an empty list from a dependsOn that takes the value waives nothing', async () => {
    const value = valueOf(
      () => query('SELECT id FROM posts WHERE id = 2'),
      (rows) => rows.map(({ id }) => posts.where({ id })),
    );
    await value.untilHit();

    await query("INSERT INTO posts VALUES (2, 'second')");

    expect(await value.get()).toEqual([{ id: 2 }]);
  });

  it.each([
    ['a table that is not watched', 'SELECT 1 AS n FROM posts, visits', /breakwater setup visits/],
    ['a function of the app', 'SELECT count_posts() AS n', /the function count_posts\(\)/],
    ['randomness', `SELECT ${server.random} AS n FROM posts`, /rand/i],
  ])('%s stops the storing, unless the TTL is enough', async (_what, sql, reason) => {
    expect(await valueOf(() => query(sql)).refusal()).toMatch(reason);
    expect(await valueOf(() => query(sql), ttlIsEnough).untilHit()).toBe(true);
  });

  it('a table that never changes needs no triggers', async () => {
    expect(await valueOf(() => query('SELECT 1 AS n FROM posts, countries')).untilHit()).toBe(true);
  });

  it('a value that read the clock is kept for the bound, and no longer', async () => {
    const value = valueOf(() => query('SELECT NOW() AS at FROM posts WHERE id = 1'));
    await value.untilHit();

    expect(await waitFor(async () => !(await value.isHit()))).toBe(true);
  });

  describe('the instance at once reads what it wrote', () => {
    const onPostgres = serverName === 'PostgreSQL';
    beforeAll(async () => {
      const set = (title) => `UPDATE posts SET title = ${title} WHERE id = 1`;
      await query('CREATE VIEW titles AS SELECT * FROM posts');
      await query('CREATE TABLE edits (title VARCHAR(50))');
      const routines = onPostgres
        ? [
            `CREATE FUNCTION retitle(text) RETURNS int LANGUAGE sql AS '${set('$1')} RETURNING id'`,
            `CREATE FUNCTION edit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN ${set('NEW.title')}; RETURN NULL; END'`,
            'CREATE TRIGGER edit AFTER INSERT ON edits FOR EACH ROW EXECUTE FUNCTION edit()',
          ]
        : [
            `CREATE FUNCTION retitle(t VARCHAR(50)) RETURNS INT DETERMINISTIC BEGIN ${set('t')}; RETURN 1; END`,
            `CREATE TRIGGER edit AFTER INSERT ON edits FOR EACH ROW ${set('NEW.title')}`,
          ];
      for (const sql of routines) await query(sql);
    });

    it.each([
      ['by a function', (title) => `SELECT retitle('${title}')`],
      ['through a view', (title) => `UPDATE titles SET title = '${title}'`],
      ['by a trigger of its own', (title) => `INSERT INTO edits VALUES ('${title}')`],
      ...(onPostgres
        ? [
            [
              'later in a message',
              (title) => `SELECT 1; BEGIN; UPDATE posts SET title = '${title}'; COMMIT`,
            ],
          ]
        : []),
    ])('%s', async (how, write) => {
      const value = valueOf(() => query('SELECT title FROM posts WHERE id = 1'), onPost, 'bounded');

      for (const title of [`${how} 1`, `${how} 2`]) {
        await value.untilHit();
        await query(write(title));
        expect(await value.get()).toEqual([{ title }]);
      }
    });

    it('by a cascade', async () => {
      const load = () => query('SELECT id FROM authors WHERE id > 1');
      const value = valueOf(load, () => [authors.all()], 'bounded');

      for (const id of [2, 3]) {
        await query(`INSERT INTO teams VALUES (${id})`);
        await query(`INSERT INTO authors VALUES (${id}, 'Bo', ${id})`);
        await value.untilHit();
        await query(`DELETE FROM teams WHERE id = ${id}`);
        expect(await value.get()).toEqual([]);
      }
    });
  });

  it("another request's open transaction does not cost a GET its hits", async () => {
    const isHit = async () => {
      const before = routeLoads;
      await http.get('/title');
      return routeLoads === before;
    };

    const hit = await withConnection(async (connection) => {
      await connection.query('BEGIN');
      await connection.query("UPDATE posts SET title = 'not committed'");
      return waitFor(isHit).finally(() => connection.query('ROLLBACK'));
    });

    expect(hit).toBe(true);
  });

  if (serverName === 'MySQL') {
    it("Breakwater's question to a connection does not change FOUND_ROWS()", async () => {
      const single = openPool(database.url, 1);
      const load = async () => {
        await single.query(
          'SELECT SQL_CALC_FOUND_ROWS 1 UNION ALL SELECT 2 UNION ALL SELECT 3 LIMIT 2',
        );
        return query('SELECT FOUND_ROWS() AS n', single);
      };

      expect(await valueOf(load).get()).toEqual([{ n: 3 }]);
    });

    it.each(['query', 'execute'])("the mariadb driver's %s is heard", async (method) => {
      const own = mariadb.createPool(database.url.replace('mysql:', 'mariadb:'));
      atEndOfFile(() => own.end());
      const load = async () => [
        ...(await own[method]('SELECT title FROM posts WHERE id = ?', [1])),
      ];
      const value = valueOf(load, onPost, 'bounded');
      await value.untilHit();

      await own[method]('UPDATE posts SET title = ? WHERE id = 1', [method]);

      expect(await value.get()).toEqual([{ title: method }]);
    });

    it('a parameter that refers to itself is sent as before', async () => {
      const parameter = { toString: () => 'a' };
      Object.assign(parameter, { self: parameter });

      expect((await pool.query('SELECT 1 AS n WHERE 1 IN (?)', [[1, parameter]]))[0]).toEqual([
        { n: 1 },
      ]);
    });
  }

  if (serverName === 'PostgreSQL') {
    it('statements that a load queues together keep their order', async () => {
      const single = openPool(database.url, 1);
      const read = (connection) =>
        Promise.all(
          [
            'BEGIN',
            'SET TRANSACTION ISOLATION LEVEL SERIALIZABLE',
            'SELECT title FROM posts',
            'COMMIT',
          ].map((sql) => query(sql, connection)),
        );

      expect(await valueOf(() => withConnection(read, single)).untilHit()).toBe(true);
    });

    it('a table with row-level security is not stored, even through a view', async () => {
      await query('CREATE TABLE files (team text); ALTER TABLE files ENABLE ROW LEVEL SECURITY');
      await query('CREATE VIEW all_files AS SELECT * FROM files');

      for (const from of ['files', 'all_files']) {
        const value = valueOf(() => query(`SELECT team FROM ${from}`), ttlIsEnough);
        expect(await value.refusal()).toMatch(/files, which has row-level security/);
      }
    });

    it('a materialized view is not stored', async () => {
      await query('CREATE MATERIALIZED VIEW totals AS SELECT count(*) FROM posts');

      expect(await valueOf(() => query('SELECT * FROM totals')).refusal()).toMatch(/read totals/);
    });
  }
});
