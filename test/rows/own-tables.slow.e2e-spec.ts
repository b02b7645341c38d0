// Breakwater's own tables come late, go away, are loaded from a dump, or live in the app's schema.
import { execFile } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { DataSource } from 'typeorm';
import { unheard } from '../../src/lib/stores/database/unheard.js';
import {
  checkSchema,
  CreateBreakwaterPostgresTables1798500000000,
  createBreakwaterTables,
  installTriggers,
  invalidateEverything,
  SetUpBreakwaterOnPostgres1798500000001,
  triggerSql,
  watch,
} from '../../src/lib/index.js';
import { stopApps, warnings } from '../support/host-app.js';
import { atEndOfFile, eventually, freshDatabase, freshRedis } from '../support/index.js';
import { poolOn, startPoolApp, USERS, users } from '../support/pool-app.js';
import { startPostgres } from '../support/postgres.js';
import { sessionOn } from '../support/postgres-triggers.js';

const ADA = "INSERT INTO users VALUES (1, 'ada')";
let postgres;

beforeAll(async () => (postgres = await startPostgres()));
afterEach(stopApps);

async function migrate({ url }) {
  const pool = poolOn(url);
  await createBreakwaterTables(pool);
  await installTriggers(pool, [users]);
  await pool.end();
}

async function withUsers(database, ...statements) {
  for (const sql of [USERS, ...statements]) await database.query(sql);
  await migrate(database);
  return database;
}

const expectHit = (app, email) =>
  eventually(async () => expect(await app.ask(1)).toEqual([email, 'local']));

describe.each([
  ['MySQL', () => freshDatabase()],
  ['PostgreSQL', () => postgres.createDatabase()],
])('on %s', (_, createDatabase) => {
  it('an app boots before its migrations, calls through, and caches once they have run', async () => {
    const database = await createDatabase();
    const app = await startPoolApp(database.url, await freshRedis());
    expect(warnings).toContainEqual(expect.stringMatching(/missing.*npx breakwater setup/));

    for (const sql of [USERS, ADA]) await database.query(sql);
    for (let n = 0; n < 3; n++) expect(await app.ask(1)).toEqual(['ada', 'origin']);
    await migrate(database);

    await expectHit(app, 'ada');
  });

  it.each([
    'breakwater_outbox',
    'breakwater_outbox, breakwater_log, breakwater_epoch, breakwater_instances',
  ])('writes go on without %s, and nothing is stale afterwards', async (tables) => {
    const database = await withUsers(await createDatabase(), ADA);
    const app = await startPoolApp(database.url, await freshRedis());
    await app.warm(1);

    await database.query(`DROP TABLE ${tables}`);
    await database.query("UPDATE users SET email = 'bea'");
    expect(await app.ask(1)).toEqual(['bea', 'origin']);
    await database.query("UPDATE users SET email = 'cy'");
    const pool = poolOn(database.url);
    await createBreakwaterTables(pool);
    await pool.end();

    await expectHit(app, 'cy');
  });
});

describe('on PostgreSQL', () => {
  it('a write that found no outbox is not missed if it commits after the outbox is back', async () => {
    const database = await withUsers(await postgres.createDatabase(), ADA);
    const writer = sessionOn(database.url).on('connect', (client) => unheard.add(client));
    await database.query('DROP TABLE breakwater_outbox');
    await writer.query("BEGIN; UPDATE users SET email = 'bea'");
    await createBreakwaterTables(sessionOn(database.url));
    const app = await startPoolApp(database.url, await freshRedis());
    await app.warm(1);

    await writer.query('COMMIT');

    await expectHit(app, 'bea');
  });

  it.each([[[]], [['--inserts']]])(
    'a data-only dump %j loads beside a running app, which then serves its rows',
    async (flags) => {
      const tool = (name, { url }, ...args) =>
        promisify(execFile)(join(dirname(realpathSync(postgres.program.file)), name), [
          ...args,
          url,
        ]);
      const redis = await freshRedis();
      const source = await withUsers(await postgres.createDatabase(), ADA);
      await (await startPoolApp(source.url, redis)).close();
      await source.query("UPDATE users SET email = 'bea'");
      const { stdout: dump } = await tool('pg_dump', source, '--data-only', ...flags);
      const target = await withUsers(await postgres.createDatabase());
      const app = await startPoolApp(target.url, redis);
      await eventually(async () => expect((await app.ask(1))[1]).not.toBe('origin'));

      const loading = tool('psql', target, '-X', '--set=ON_ERROR_STOP=1');
      loading.child.stdin.end(dump);
      await loading;

      expect((await app.ask(1))[0]).toBe('bea');
      await eventually(() => expect(app.heartbeat.state.epochsMinted).toBe(1));
    },
  );

  describe("with TypeORM's schema option", () => {
    const [EARLIER, SET_UP] = [
      CreateBreakwaterPostgresTables1798500000000,
      SetUpBreakwaterOnPostgres1798500000001,
    ];
    const HOMES = `SELECT DISTINCT schemaname FROM pg_tables WHERE tablename LIKE 'breakwater%'`;

    it.each([
      ['Shop', [SET_UP]],
      ['public', [EARLIER, SET_UP]],
    ])('the tables are in %s, and the app caches', async (home, migrations) => {
      const database = await postgres.createDatabase();
      await database.query(
        `CREATE SCHEMA "Shop"; SET LOCAL search_path = "Shop"; ${USERS}; ${ADA}`,
      );
      const options = { type: 'postgres', url: database.url, schema: 'Shop', migrations };
      const dataSource = await new DataSource(options).initialize();
      atEndOfFile(() => dataSource.destroy());
      const table = { name: '"Shop".users', watched: watch('Shop.users', { by: ['id'] }) };
      const given = { pool: undefined, dataSource, table };
      const app = await startPoolApp(database.url, await freshRedis(), given);

      await dataSource.runMigrations();
      await database.query(await triggerSql(dataSource, [table.watched]));
      await createBreakwaterTables(dataSource);
      await installTriggers(dataSource, [table.watched]);
      await invalidateEverything(dataSource);

      expect(await database.query(HOMES)).toEqual([{ schemaname: home }]);
      expect(await checkSchema(dataSource)).toMatchObject({ problems: [], warnings: [] });
      await expectHit(app, 'ada');
      await database.query(`UPDATE "Shop".users SET email = 'bea'`);
      expect(await app.ask(1)).toEqual(['bea', 'origin']);
      await app.transactions.run(async (tx) => tx.changedAll(table.watched));
      expect(await app.ask(1)).toEqual(['bea', 'origin']);
      await expectHit(app, 'bea');

      await app.close();
      for (const _ of migrations) await dataSource.undoLastMigration();
      expect(await database.query(HOMES)).toEqual([]);
    });
  });
});
