// An app on MySQL that lists only the first migration. The boot runs the log's migration for it.
import { Logger } from '@nestjs/common';
import { DataSource } from 'typeorm';
import {
  AddChangeLog1798300000000,
  CreateBreakwaterTables1766620800000,
} from '../../src/lib/index.js';
import { outboxDrained } from '../support/freshness.js';
import { atEndOfFile, eventually, freshDatabase, freshRedis } from '../support/index.js';
import { startNotesApp } from '../support/notes-app.js';

const FIRST = [CreateBreakwaterTables1766620800000];
const BOTH = [...FIRST, AddChangeLog1798300000000];

let database, redis, logged;
beforeEach(async () => {
  [database, redis] = await Promise.all([freshDatabase(), freshRedis()]);
  await database.query(
    "CREATE TABLE notes (id INT PRIMARY KEY, text TEXT) SELECT 1 id, 'old' text",
  );
  await connect(database.url, FIRST);
  logged = jest.spyOn(Logger.prototype, 'log');
});
afterEach(() => jest.restoreAllMocks());

async function connect(url, migrations = []) {
  const dataSource = new DataSource({
    type: 'mysql',
    url,
    migrations,
    migrationsRun: migrations.length > 0,
    extra: { allowPublicKeyRetrieval: true },
  });
  atEndOfFile(() => dataSource.isInitialized && dataSource.destroy());
  return dataSource.initialize();
}

const boot = async (url = database.url, cache = {}) =>
  startNotesApp({ redis, dataSource: await connect(url) }, { cache });
const upgradesLogged = () =>
  logged.mock.calls.filter(([line]) => /up to date.*AddChangeLog1798300000000/.test(line)).length;

async function expectToWork(writer, reader = writer) {
  await eventually(async () => expect((await reader.read(1)).detail).toBe('local'));
  await writer.write(1, 'new');
  await eventually(async () => expect((await reader.read(1)).json().text).toBe('new'));
}

async function schema() {
  const tables = await database.query("SHOW TABLES LIKE 'breakwater%'");
  const names = tables.map((row) => Object.values(row)[0]);
  return Promise.all(names.map((name) => database.query('SHOW FULL COLUMNS FROM ??', [name])));
}

it('brings the tables up to date, says so, and says nothing at the next boot', async () => {
  await expectToWork(await boot());
  expect(upgradesLogged()).toBe(1);
  await boot();
  expect(upgradesLogged()).toBe(1);
});

it('boots several instances at the same moment', async () => {
  const apps = await Promise.all([boot(), boot(), boot(), boot()]);
  await expectToWork(apps[0], apps[3]);
});

it('lets the app list the migration later, and revert it', async () => {
  const original = await schema();
  await (await boot()).close();
  const upgraded = await schema();
  const dataSource = await connect(database.url, BOTH);
  expect(await schema()).toEqual(upgraded);
  await dataSource.undoLastMigration();
  expect(await schema()).toEqual(original);
});

it('boots, and serves nothing that was lost, each time a backup without the log is restored', async () => {
  const [{ token }] = await database.query('SELECT token FROM breakwater_epoch');
  const [first, runner] = [new FIRST[0](), (await connect(database.url)).createQueryRunner()];
  for (let boots = 0; boots < 3; boots++) {
    const app = await boot(database.url, { localTtlMs: 0 });
    expect((await app.read(1)).json().text).toBe('old');
    await app.write(1, 'lost');
    await outboxDrained(database);
    await eventually(async () => expect((await app.read(1)).detail).toBe('redis'));
    await app.close();

    // A dump replaces the tables that it holds, and leaves the log where it is.
    await first.down(runner);
    await first.up(runner);
    await database.query('UPDATE breakwater_epoch SET token = ?', [token]);
    await database.query("UPDATE notes SET text = 'old'");
  }
  await runner.release();
});

it('names the migration where the account may not change tables, and caches once it has run', async () => {
  const username = `host_${database.name.slice(-12)}`;
  await database.query("CREATE USER ?@'%'", [username]);
  await database.query("GRANT SELECT, INSERT, UPDATE, DELETE ON ??.* TO ?@'%'", [
    database.name,
    username,
  ]);
  const url = Object.assign(new URL(database.url), { username }).href;
  const original = await schema();

  const warned = jest.spyOn(Logger.prototype, 'warn');
  const booting = boot(url);
  await eventually(() =>
    expect(warned).toHaveBeenCalledWith(
      expect.stringMatching(/denied.*Add AddChangeLog1798300000000/),
    ),
  );
  expect(await schema()).toEqual(original);
  await connect(database.url, BOTH);
  await expectToWork(await booting);
});
