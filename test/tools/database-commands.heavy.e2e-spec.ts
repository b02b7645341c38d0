import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { runInThisContext } from 'node:vm';
import mysql from 'mysql2/promise';
import { run } from '../../src/tools/launcher/programs.js';
import { PACKAGE_ROOT } from '../../src/tools/rig/breakwater-command.js';
import { installTriggers, watch } from '../../src/lib/index.js';
import { describeOnBothServers } from '../support/books-app.js';
import { atEndOfFile, freshFolder } from '../support/index.js';
import { startPostgres } from '../support/postgres.js';
import { boot, sessionOn } from '../support/postgres-triggers.js';

const NOTES = 'CREATE TABLE notes (id int PRIMARY KEY, topic varchar(9))';
const notes = watch('notes', { by: ['topic'] });
const older = watch('notes', { by: ['id'] });
const LIBRARY = join(PACKAGE_ROOT, 'dist/src/lib/index.js');
const TYPEORM = join(PACKAGE_ROOT, 'node_modules/typeorm');
const FILES = {
  'caches.mjs': `import { watch } from '${LIBRARY}';
    console.log('Loaded the settings');
    export const notes = watch('notes', { by: ['topic'] });`,
  'copy.mjs': 'export const notes = new (class WatchedTable {})();',
  'data-source.cjs': `const { DataSource } = require('${TYPEORM}');
    const migrations = [require('${LIBRARY}').CreateBreakwaterPostgresTables1798500000000];
    exports.dataSource = new DataSource({ type: 'postgres', url: process.env.DATABASE_URL, migrations });`,
};
let folder;

beforeAll(async () => {
  folder = await freshFolder();
  for (const [name, text] of Object.entries(FILES)) await writeFile(join(folder, name), text);
});

/** The entry that the core package ships. */
async function breakwater(line, DATABASE_URL) {
  const args = [join(PACKAGE_ROOT, 'dist/src/tools/cli/core-main.js'), ...line.split(' ')];
  return (await run(process.execPath, args, { cwd: folder, env: { DATABASE_URL } })).stdout;
}

/** Starts from other triggers, and runs the SQL twice: whole, and in parts as Drizzle does. */
async function expectToReplaceTriggers(sql, database, pool, runWhole) {
  const epoch = () => database.query('SELECT token FROM breakwater_epoch');
  const before = await epoch();
  for (const part of sql.split('--> statement-breakpoint')) await database.query(part);
  expect(await epoch()).not.toEqual(before);
  await runWhole(sql);

  expect((await boot(pool, [notes])).warnings).toEqual([]);
  await database.query("INSERT INTO notes VALUES (1, 'a')");
  const rows = await database.query('SELECT tags FROM breakwater_outbox');
  expect(rows.map(({ tags }) => JSON.parse(tags).values)).toEqual([{ topic: ['61'] }]);
}

/** `breakATrigger` leaves the table `notes` with some of its triggers. */
async function expectCheckToFollow(database, breakATrigger) {
  const check = (files = '') => breakwater(`check ${files}`.trim(), database.url);
  const failure = (message) => ({ code: 1, stderr: expect.stringMatching(message) });
  const noTriggers = failure(/notes.*npx breakwater triggers/);
  await expect(check()).rejects.toMatchObject(failure(/missing.*npx breakwater setup/));

  await breakwater('tables', database.url);
  await expect(check('caches.mjs')).rejects.toMatchObject(noTriggers);

  await breakwater('triggers caches.mjs --install', database.url);
  expect(await check('caches.mjs')).toContain('fit the schema. Checked: notes.');
  expect(await check()).toContain('fit the schema. Checked: notes.');

  await database.query('ALTER TABLE notes RENAME COLUMN topic TO subject');
  await expect(check()).rejects.toMatchObject(failure(/column topic, which is gone/));
  await database.query('ALTER TABLE notes RENAME COLUMN subject TO topic');
  await breakATrigger();
  await expect(check()).rejects.toMatchObject(failure(/notes.*npx breakwater setup notes/));
}

describe('on PostgreSQL', () => {
  let postgres, database, pool;
  beforeAll(async () => (postgres = await startPostgres()));
  beforeEach(async () => {
    database = await postgres.createDatabase();
    pool = sessionOn(database.url);
    await database.query(NOTES);
  });

  it('sets up a database at once, by a URL from a flag or from .env', async () => {
    await breakwater(`tables --url ${database.url}?schema=public`);
    await writeFile(join(folder, '.env'), `DATABASE_URL="${database.url}"`);
    await breakwater('triggers caches.mjs --install');
    await writeFile(join(folder, '.env'), '');

    expect((await boot(pool, [notes])).warnings).toEqual([]);
  });

  it('checks the tables and the triggers, with declarations and without', () =>
    expectCheckToFollow(database, () => database.query('ALTER TABLE notes DISABLE TRIGGER USER')));

  it('prints SQL that fits another database and schema than the one that it read', async () => {
    const tables = await breakwater('tables --print');
    const triggers = await breakwater('triggers caches.mjs', database.url);
    const other = await postgres.createDatabase();
    await other.query(`ALTER DATABASE ${other.name} SET search_path = app`);
    await other.query(`CREATE SCHEMA app; SET search_path = app; ${NOTES}; ${tables}`);
    const otherPool = sessionOn(other.url);
    await installTriggers(otherPool, [older]);

    await expectToReplaceTriggers(triggers, other, otherPool, (sql) => other.query(sql));
  });

  it('writes a TypeORM migration that runs up and down, and then nothing', async () => {
    const line = 'triggers caches.mjs -d data-source.cjs --language commonjs -o migrations';
    await breakwater('tables -d data-source.cjs', database.url);
    await installTriggers(pool, [older]);
    const [, file] = /Wrote (\S+)\. /.exec(await breakwater(line, database.url));
    const exported = {};
    const source = await readFile(join(folder, file), 'utf8');
    const library = await import('../../src/lib/index.js');
    runInThisContext(`(exports, require) => {${source}}`)(exported, () => library);
    const migration = new (Object.values(exported)[0])();

    await migration.up(pool);
    expect(await breakwater(line, database.url)).toContain('match the declarations already');
    await migration.down(pool);
    expect((await boot(pool, [older])).warnings).toEqual([]);
  });
});

describeOnBothServers('check', (freshDatabase) => {
  it('checks the tables and the triggers, with declarations and without', async () => {
    const database = await freshDatabase();
    await database.query(NOTES);

    await expectCheckToFollow(database, async () => {
      const [{ Trigger }] = await database.query('SHOW TRIGGERS');
      await database.query(`DROP TRIGGER ${Trigger}`);
    });
  });
});

describeOnBothServers('plain SQL', (freshDatabase) => {
  it('replaces the triggers', async () => {
    const database = await freshDatabase();
    const pool = mysql.createPool({
      uri: database.url,
      multipleStatements: true,
      rowsAsArray: true,
    });
    const single = mysql.createPool(database.url);
    atEndOfFile(() => Promise.all([pool.end(), single.end()]));
    await database.query(NOTES);
    await breakwater('tables', database.url);
    await installTriggers(pool, [older]);

    await breakwater('triggers caches.mjs --out sql/migration.sql', database.url);

    const sql = await readFile(join(folder, 'sql/migration.sql'), 'utf8');
    const oneByOne = { query: async (text) => (await single.query(text))[0] };
    await expectToReplaceTriggers(sql, oneByOne, pool, (whole) => pool.query(whole));
    expect(await breakwater('triggers caches.mjs --delimiter', database.url)).toMatch(
      /^DELIMITER ;;$[^]*^END;;$[^]*^DELIMITER ;$/m,
    );
  });
});

it.each([
  ['tables', /Name your database with --data-source, --url or DATABASE_URL/],
  ['tables --url mysql://root@127.0.0.1', /must look like postgres:/],
  ['triggers caches.mjs --language module', /migration in module needs --data-source/],
  ['triggers caches.mjs --install --out x', /cannot be used with/],
  ['triggers caches.mjs copy.mjs', /another copy of Breakwater/],
])('`%s` fails, and says why', async (line, message) => {
  await expect(breakwater(line)).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringMatching(message),
  });
});
