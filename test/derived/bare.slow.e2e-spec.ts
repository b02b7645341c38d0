// What stands around the rules: probes, set-up while the app runs, no Redis, and `explain`.
import { Prober } from '../../src/lib/derived/prober.js';
import { CacheService, Database, defineCache, keys } from '../../src/lib/index.js';
import { stopApps, warnings } from '../support/host-app.js';
import { eventually, freshRedis, latch, waitFor } from '../support/index.js';
import { describeOnEachServer, setUp, startBareApp } from './bare-app.js';
import { SCHEMA } from './random-sql.js';

const AUTHOR = 'SELECT u.name FROM articles a JOIN users u ON u.id = a.author_id WHERE a.id = ?';
const rename = (id, name) => `UPDATE users SET name = '${name}' WHERE id = ${id}`;

afterEach(async () => {
  jest.restoreAllMocks();
  await stopApps();
});

describeOnEachServer('an app with a bare decorator', (freshDatabase, server) => {
  let database;
  beforeEach(async () => {
    database = await freshDatabase();
    for (const statement of [
      ...SCHEMA,
      "INSERT INTO users (id, name) VALUES (1, 'ada'), (2, 'bob')",
      "INSERT INTO articles VALUES (1, 1, 'one', 10), (2, 2, 'two', 20)",
    ])
      await database.query(statement);
  });

  async function start(options) {
    await setUp(database, ['users', 'articles']);
    const bare = await startBareApp(database, options);
    await bare.settle();
    return bare;
  }

  /** Holds each probe back until the result is called. */
  function holdProbes() {
    const { opened, open } = latch();
    const ask = Reflect.get(Prober.prototype, 'ask');
    jest.spyOn(Prober.prototype, 'ask').mockImplementation(async function (probe) {
      await opened;
      return ask.call(this, probe);
    });
    return open;
  }

  it('answers before its probe has ended, and is right in the meantime', async () => {
    const bare = await start();
    const release = holdProbes();

    expect(await bare.rows(AUTHOR, [1])).toEqual([{ name: 'ada' }]);
    await bare.rows(AUTHOR, [1]);
    expect(bare.hooks.ran).toHaveLength(1);
    // The probe will now find only user 2, whom the first value did not read.
    await database.query('UPDATE articles SET author_id = 2 WHERE id = 1');
    release();
    await bare.probesEnded();
    expect(await bare.rows(AUTHOR, [1])).toEqual([{ name: 'bob' }]);
  });

  it('does not let a probe hide a write that the instance already knows of', async () => {
    const bare = await start();
    const release = holdProbes();
    const oneOff = { name: 'author', key: 1, consistency: 'bounded' };
    const read = () => bare.app.get(CacheService).getOrLoad(oneOff, () => bare.query(AUTHOR, [1]));
    await read();
    await bare.query(rename(1, 'al'));
    await bare.settle();

    // The probe will find only user 2, before any heartbeat shows why.
    await database.query('UPDATE articles SET author_id = 2 WHERE id = 1');
    release();
    await bare.probesEnded();
    expect(await read()).toEqual([{ name: 'bob' }]);
  });

  it('begins the deadline of a probe only with its turn', async () => {
    const bare = await start();
    const own = bare.app.get(Database);
    const probe = own.probe.bind(own);
    const running = [0];
    jest.spyOn(own, 'probe').mockImplementation((...sql) => {
      running.push(running.at(-1) + 1);
      return probe(...sql).finally(() => running.push(running.at(-1) - 1));
    });

    await Promise.all([1, 2, 3, 4].map((id) => bare.rows(AUTHOR, [id])));
    await bare.probesEnded();
    expect(Math.max(...running)).toBe(1);
  });

  it('sends the probes that wait together in one statement, and gives each its own answer', async () => {
    const bare = await start();
    const release = holdProbes();
    const statements = jest.spyOn(bare.app.get(Database), 'probe');
    await Promise.all([1, 2, 3].map((id) => bare.rows(AUTHOR, [id])));
    release();
    await bare.probesEnded();
    expect(statements).toHaveBeenCalledTimes(1);

    await database.query(rename(2, 'bo'));
    expect(await bare.ask(AUTHOR, [1])).toEqual({ rows: [{ name: 'ada' }], isHit: true });
    expect(await bare.ask(AUTHOR, [2])).toEqual({ rows: [{ name: 'bo' }], isHit: false });
    await database.query(rename(1, 'al'));
    expect(await bare.ask(AUTHOR, [1])).toEqual({ rows: [{ name: 'al' }], isHit: false });
    expect(await bare.ask(AUTHOR, [3])).toEqual({ rows: [], isHit: true });
  });

  it('depends on the whole table if a probe fails', async () => {
    const bare = await start();
    const own = bare.app.get(Database);
    const probe = own.probe.bind(own);
    jest.spyOn(own, 'probe').mockImplementation(() => probe('SELECT no_such_column FROM users'));

    expect(await bare.ask(AUTHOR, [1])).toEqual({ rows: [{ name: 'ada' }], isHit: false });
    expect((await bare.ask(AUTHOR, [1])).isHit).toBe(true);
    await database.query(rename(1, 'al'));
    expect(await bare.ask(AUTHOR, [1])).toEqual({ rows: [{ name: 'al' }], isHit: false });
    expect(bare.explain().dependsOn[1].whole).toEqual({
      'it is joined to articles, and the probe of that table failed': 2,
    });
  });

  it('depends on the whole table if a probe finds too many values', async () => {
    const rows = Array.from(
      { length: 300 },
      (_, index) => `(${index + 10}, ${index + 10}, 'many', 0)`,
    );
    await database.query(`INSERT INTO articles VALUES ${rows.join()}`);
    const bare = await start();
    const sql = AUTHOR.replace('a.id', 'a.slug');

    expect((await bare.ask(sql, ['many'])).rows).toEqual([]);
    await database.query("INSERT INTO users (id, name) VALUES (309, 'last')");
    expect((await bare.ask(sql, ['many'])).rows).toEqual([{ name: 'last' }]);
  });

  it.each(['getOrLoad', 'loadOne', 'getOrLoad around a method', 'loadOne around a method'])(
    'derives the rows of %s',
    async (kind) => {
      let loads = 0;
      const load = (id) => (
        loads++,
        kind.includes('around') ? bare.rows(AUTHOR, [id]) : bare.query(AUTHOR, [id])
      );
      const author = defineCache({ name: 'author', key: keys.integer, loadOne: load });
      const bare = await start({ caches: [author] });
      const caches = bare.app.get(CacheService);
      const read = () =>
        kind.startsWith('loadOne')
          ? caches.get(author, 1)
          : caches.getOrLoad({ name: 'one-off', key: 1 }, () => load(1));
      await read();
      await bare.probesEnded();

      await database.query(rename(2, 'bo'));
      expect([await read(), loads]).toEqual([[{ name: 'ada' }], 1]);
      await database.query(rename(1, 'al'));
      expect(await read()).toEqual([{ name: 'al' }]);
    },
  );

  it('explains what a method depends on, and what it did not store', async () => {
    const bare = await start();
    await bare.ask(AUTHOR, [1]);
    await bare.ask(AUTHOR, [1]);
    await bare.ask('SELECT id FROM articles WHERE score = ?', [10]);
    await bare.ask('SELECT label FROM tags');

    const { notStored, ...rest } = bare.explain();
    expect(rest).toEqual({
      name: 'HostModule.Reads.rows',
      hits: 1,
      misses: 3,
      dependsOn: [
        { table: 'articles', columns: ['id'], whole: { 'its triggers do not record score': 1 } },
        { table: 'users', columns: ['id'], whole: {} },
      ],
    });
    expect(Object.entries(notStored)).toEqual([
      [expect.stringContaining('breakwater setup tags'), 1],
    ]);
  });

  it('names the missing triggers once, and caches as soon as they are there', async () => {
    const bare = await startBareApp(database);
    expect((await bare.ask(AUTHOR, [1])).rows).toEqual([{ name: 'ada' }]);
    expect(warnings.join()).toContain('npx breakwater setup');

    await setUp(database, ['articles']);
    await bare.settle();
    for (const id of [1, 1, 2]) expect((await bare.ask(AUTHOR, [id])).isHit).toBe(false);
    expect(warnings.filter((line) => line.includes('`npx breakwater setup users`'))).toHaveLength(
      1,
    );

    await setUp(database, ['users'], { keepOthers: true });
    await waitFor(async () => (await bare.ask(AUTHOR, [1])).isHit);
    await database.query(rename(1, 'al'));
    expect((await bare.ask(AUTHOR, [1])).rows).toEqual([{ name: 'al' }]);
  });

  it('stops caching a table that loses its triggers', async () => {
    const bare = await start();
    await bare.ask(AUTHOR, [1]);

    await setUp(database, ['articles']);
    for (const name of ['al', 'ann']) {
      await database.query(rename(1, name));
      await eventually(async () => expect((await bare.ask(AUTHOR, [1])).rows).toEqual([{ name }]));
    }
    await bare.settle();
    await bare.ask(AUTHOR, [1]);
    await database.query(rename(1, 'amy'));
    expect(await bare.ask(AUTHOR, [1])).toEqual({ rows: [{ name: 'amy' }], isHit: false });
  });

  it("sees another instance's write without Redis, and warns of nothing", async () => {
    const [one, other] = [await start(), await startBareApp(database)];
    await other.settle();
    await one.ask(AUTHOR, [1]);
    expect((await one.ask(AUTHOR, [1])).isHit).toBe(true);

    await other.query(rename(1, 'al'));
    expect((await one.ask(AUTHOR, [1])).rows).toEqual([{ name: 'al' }]);
    expect(warnings).toEqual([]);
  });

  it('shares an entry through Redis, with its narrow tags', async () => {
    const redis = await freshRedis();
    const options = { redis: { url: redis.url, timeoutMs: 10_000 } };
    const [one, other] = [await start(options), await startBareApp(database, options)];
    await other.settle();
    await one.ask(AUTHOR, [1]);
    await waitFor(async () =>
      (await redis.client.mget(await redis.client.keys('*'))).join().includes('ada'),
    );

    await database.query(rename(2, 'bo'));
    expect(await other.ask(AUTHOR, [1])).toEqual({ rows: [{ name: 'ada' }], isHit: true });
    await database.query(rename(1, 'al'));
    expect((await other.ask(AUTHOR, [1])).rows).toEqual([{ name: 'al' }]);
  });

  it('answers a miss before Redis has stored it', async () => {
    const redis = await freshRedis();
    const bare = await start({ redis: { url: redis.url, timeoutMs: 600_000 } });
    bare.hooks.afterQuery = () => redis.client.client('PAUSE', 600_000, 'WRITE');

    expect(await bare.rows('SELECT name FROM users WHERE id = 1')).toEqual([{ name: 'ada' }]);

    expect(await redis.client.keys('*:entry:*')).toEqual([]);
    await redis.client.client('UNPAUSE');
    await waitFor(async () => (await redis.client.keys('*:entry:*')).length === 1);
  });

  it('notices that the columns of a view have changed their names', async () => {
    await database.query('CREATE VIEW pair (a, b) AS SELECT id, score FROM articles');
    const bare = await start();
    const sql = 'SELECT a FROM pair ORDER BY a';
    await waitFor(async () => (await bare.ask(sql)).isHit);

    if (server === 'postgres') await database.query('DROP VIEW pair');
    await database.query('CREATE OR REPLACE VIEW pair (b, a) AS SELECT id, score FROM articles');
    await bare.settle();
    expect((await bare.ask(sql)).rows).toEqual([{ a: 10 }, { a: 20 }]);
  });

  it('follows a statement anew when a view that it reads has changed', async () => {
    const define = async (column) => {
      await database.query('DROP VIEW IF EXISTS scores');
      await database.query(`CREATE VIEW scores AS SELECT ${column} AS owner, score FROM articles`);
    };
    await define('id');
    const bare = await start();
    const ask = () => bare.ask('SELECT score FROM scores WHERE owner = ? ORDER BY score', [1]);
    await waitFor(async () => (await ask()).isHit);

    await define('author_id');
    await waitFor(async () => !(await ask()).isHit);
    await bare.settle();
    await waitFor(async () => (await ask()).isHit);
    await database.query('UPDATE articles SET author_id = 1 WHERE id = 2');
    expect((await ask()).rows).toEqual([{ score: 10 }, { score: 20 }]);
  });

  it.each([
    ['of 1 MB', `id IN (${Array.from({ length: 170_000 }, (_, id) => id).join()})`],
    ['nested 1,000 deep', `${'('.repeat(1000)}id = 1${')'.repeat(1000)}`],
  ])('answers a statement %s, and does not store its value', async (_, where) => {
    const bare = await start();
    const sql = `SELECT name FROM users WHERE id < 2 AND ${where}`;
    for (let calls = 0; calls < 2; calls++)
      expect(await bare.ask(sql)).toEqual({ rows: [{ name: 'ada' }], isHit: false });
    expect(Object.values(bare.explain().notStored)).toEqual([2]);
  });
});
