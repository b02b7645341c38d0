import { readDatabaseConfig } from '../../src/service/config/index.js';
import { connect } from '../../src/service/database/data-source.js';
import { connectMigrated, migrate } from '../../src/service/database/migrate.js';
import { seed } from '../../src/service/database/seed.js';
import { freshDatabase, TcpProxy } from '../support/index.js';

async function emptyDatabase() {
  const database = await freshDatabase();
  const ids = 'SELECT COUNT(*) AS count, MIN(id) AS first, MAX(id) AS last FROM products';
  return {
    database,
    config: readDatabaseConfig({ DATABASE_URL: database.url }),
    ids: async () => (await database.query(ids))[0],
  };
}

describe('migrate', () => {
  it('runs each migration once, however many callers there are at a time', async () => {
    const { config, database } = await emptyDatabase();
    const ran = await Promise.all([migrate(config), migrate(config), migrate(config)]);

    const recorded = await database.query('SELECT name FROM migrations ORDER BY id');
    expect(ran.flat()).toEqual(recorded.map(({ name }) => name));
    expect(ran.flat()).toContain('CreateBreakwaterTables1766620800000');
    expect(await migrate(config)).toEqual([]);
  });

  it('is named as the fix when the schema is missing', async () => {
    const { config } = await emptyDatabase();
    await expect(connectMigrated(config)).rejects.toThrow('Run "breakwater migrate"');
  });
});

describe('seed', () => {
  it('fills ids 1 to N once, reports progress, and invalidates everything', async () => {
    const { config, database, ids } = await emptyDatabase();
    await migrate(config);
    const epochBefore = await database.query('SELECT * FROM breakwater_epoch');
    const progress: number[] = [];
    const run = () => seed(config, 2500, (inserted) => progress.push(inserted));

    const results = await Promise.all([run(), run()]);

    expect(results.map(({ kind }) => kind).toSorted()).toEqual(['not-empty', 'seeded']);
    expect(progress).toEqual([1000, 2000, 2500]);
    expect(await ids()).toEqual({ count: 2500, first: 1, last: 2500 });
    expect(await database.query('SELECT * FROM breakwater_epoch')).not.toEqual(epochBefore);
  });

  it('leaves nothing behind when it is cut off, so the next one fills the table', async () => {
    const { config, database, ids } = await emptyDatabase();
    await migrate(config);
    const proxy = await TcpProxy.start(database.url);
    const proxied = readDatabaseConfig({ DATABASE_URL: proxy.url });

    await expect(seed(proxied, 3000, () => proxy.cut())).rejects.toThrow(/./);
    await proxy.stop();

    expect(await seed(config, 1500)).toEqual({ kind: 'seeded' });
    expect(await ids()).toEqual({ count: 1500, first: 1, last: 1500 });
  });
});

describe('a connection', () => {
  it('is in UTC and waits briefly for row locks, from the first one on', async () => {
    const dataSource = await connect((await emptyDatabase()).config);
    const sql = 'SELECT @@time_zone AS zone, @@innodb_lock_wait_timeout AS wait';
    const sessions = await Promise.all([1, 2, 3].map(() => dataSource.query(sql)));
    await dataSource.destroy();
    expect(sessions.flat()).toEqual(Array(3).fill({ zone: '+00:00', wait: '2' }));
  });

  it("logs in with a password over plain TCP on the account's first visit", async () => {
    const { config, database } = await emptyDatabase();
    const account = { username: database.name, password: 'p@ss/wörd' };
    await database.query("CREATE USER ?@'%' IDENTIFIED BY ?", Object.values(account));
    await database.query("GRANT ALL ON ??.* TO ?@'%'", [database.name, account.username]);

    expect(await migrate({ ...config, ...account })).not.toEqual([]);

    const refusal = await connect({ ...config, ...account, password: 'wrong-secret' }).catch(
      String,
    );
    expect(refusal).toMatch(/Cannot connect to MySQL at .*Access denied.*DATABASE_URL/);
    expect(refusal).not.toContain('wrong-secret');
  });
});
