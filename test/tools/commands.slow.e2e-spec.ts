import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from '../../src/tools/launcher/programs.js';
import { createConnection } from 'mysql2/promise';
import { readConfig } from '../../src/service/config/index.js';
import { revert } from '../../src/service/database/migrate.js';
import {
  breakwaterCommand,
  ensureBuilt,
  freshDatabase,
  freshFolder,
  QUIET_ENV,
  runBreakwater,
  startStack,
  waitFor,
} from '../support/index.js';

beforeAll(ensureBuilt);

describe('the command line', () => {
  it('migrates and seeds with nothing but a DATABASE_URL in .env, and seeds only once', async () => {
    const [database, cwd] = [await freshDatabase(), await freshFolder()];
    writeFileSync(join(cwd, '.env'), `DATABASE_URL=${database.url}\n`);
    const breakwater = async (...words) => {
      const { file, args, env } = breakwaterCommand(words, {});
      return (await run(file, args, { cwd, env })).stdout;
    };
    expect(await breakwater('migrate')).toContain('up to date');
    expect(await breakwater('seed', '--count', '1,500')).toContain('Seeding: 1,000 of 1,500');
    expect(await breakwater('seed', '--count', '5')).toContain('nothing was changed');
    expect(await database.query('SELECT COUNT(*) n FROM products')).toEqual([{ n: 1500 }]);
  });

  it('reverts the migration that is named, and no older one when it is run again', async () => {
    const database = await freshDatabase();
    const migrate = (...words) =>
      runBreakwater(['migrate', ...words], { DATABASE_URL: database.url });
    const tables = async () => (await database.query('SHOW TABLES')).flatMap(Object.values);
    await migrate();

    await migrate('--revert', 'CreateBaskets1798600100000');
    const reverted = await tables();
    const { stderr } = await migrate('--revert', 'CreateBaskets1798600100000').catch(
      (error) => error,
    );

    expect(reverted).not.toContain('baskets');
    expect(stderr).toMatch(/Only the newest migration can be reverted, and that is \w+\d{13}/);
    expect(await tables()).toEqual(reverted);

    for (const { name } of await database.query('SELECT name FROM migrations ORDER BY id DESC')) {
      await revert(
        readConfig({ ...QUIET_ENV, DATABASE_URL: database.url, REDIS_URL: 'redis://127.0.0.1' })
          .database,
        name,
      );
    }
    expect(await tables()).toEqual(['migrations']);
  });

  it("does not keep the products' readers waiting while a migration waits for their table", async () => {
    const database = await freshDatabase();
    const migrate = () => runBreakwater(['migrate'], { DATABASE_URL: database.url });
    await migrate();
    await database.query("DELETE FROM migrations WHERE name LIKE 'IndexProductLists%'");
    await database.query('ALTER TABLE products DROP INDEX products_status_price');
    const report = await createConnection({ uri: database.url, multipleStatements: true });
    await report.query('BEGIN; SELECT * FROM products');

    const migrating = migrate();
    try {
      await waitFor(async () =>
        (await database.query('SHOW PROCESSLIST')).some(
          ({ db, State }) => db === database.name && /metadata lock/.test(State),
        ),
      );
      expect(await database.query('SELECT * FROM products')).toEqual([]);
    } finally {
      await report.end();
    }

    await migrating;
    expect(
      await database.query("SHOW INDEX FROM products WHERE Key_name = 'products_status_price'"),
    ).toHaveLength(2);
  });

  it('names what is missing, without a stack', async () => {
    const { code, stderr } = await runBreakwater(['serve'], {}).catch((error) => error);
    expect(code).toBe(1);
    expect(stderr).toMatch(/DATABASE_URL is required[^]*API_KEYS is required/);
    expect(stderr).not.toMatch(/^\s+at /m);
  });

  it('serves, loads a product once as MySQL counts it, and exits 0 on SIGTERM', async () => {
    const stack = await startStack({ proxied: true, env: { SHUTDOWN_DRAIN_MS: '0' } });
    const instance = stack.instance();
    const log = await stack.countQueries();
    expect((await instance.read(7)).json()).toMatchObject({ id: '7' });
    expect(await log.loads()).toHaveLength(1);
    await waitFor(async () => (await instance.read(7)).detail === 'local');
    expect(await instance.residentBytes()).toBeGreaterThan(2 ** 20);
    expect(await instance.terminate()).toBe(0);
  });
});
