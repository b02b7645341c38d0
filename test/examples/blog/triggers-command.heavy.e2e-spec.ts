// The commands that write migrations, tried in a copy of the blog.
import { existsSync } from 'node:fs';
import { appendFile, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { breakwaterCommand } from '../../../src/tools/rig/breakwater-command.js';
import { run } from '../../../src/tools/launcher/programs.js';
import { type Database, freshDatabase } from '../../support/index.js';
import { BLOG, compile, isGenerated, linkedBlog, SETUP } from './blog-folder.js';

const ARGS = ['dist/caches.js', '--data-source', 'dist/data-source.js'];
/** What an app adds to these files if it uses `breakwater triggers`. The blog needs none of it. */
const BY_HAND = {
  'src/caches.ts': `
    import { watch } from 'nestjs-breakwater';
    import { Article, User } from './entities';
    export const users = watch(User, { by: ['id', 'name'] });
    export const articles = watch(Article, { by: ['slug', 'authorId'], exactCascades: true });`,
  'src/data-source.ts': `
    import { AddChangeLog1798300000000, CreateBreakwaterTables1766620800000 } from 'nestjs-breakwater';
    const own = [CreateBreakwaterTables1766620800000, AddChangeLog1798300000000];
    dataSource.setOptions({ migrations: [__dirname + '/migrations/*.js', ...own] });`,
};
/** One for each kind of write to each table, and one for the cascade from users to articles. */
const TRIGGERS = 2 * 3 + 1;
const withoutTimestamp = (source: string) => source.replaceAll(/(?<=Triggers)\d{13}/g, '');
let blog: string;
let database: Database;

function node(args: string[], { url } = database) {
  return run(process.execPath, args, { cwd: blog, env: { DATABASE_URL: url }, timeout: 100_000 });
}

function triggers(args: string[], on = database) {
  return node(breakwaterCommand(['triggers', ...args], {}).args, on);
}

/** Gives the path of the migration, from the blog's folder. */
async function generate(...args: string[]): Promise<string> {
  return /^Wrote (\S+)\. /.exec((await triggers(args)).stdout)![1];
}

/** Calls these methods of the blog's DataSource, with more migrations. Gives the triggers after each. */
async function migrate(steps: string[], files: string[] = []): Promise<string[][]> {
  const source = `
    const { dataSource } = require('./dist/data-source.js');
    const migrations = [...dataSource.options.migrations, ...${JSON.stringify(files)}];
    const sql = 'SELECT ACTION_STATEMENT body FROM information_schema.TRIGGERS ' +
      'WHERE TRIGGER_SCHEMA = DATABASE() ORDER BY TRIGGER_NAME';
    dataSource.setOptions({ migrations, migrationsRun: false }).initialize().then(async () => {
      for (const step of ${JSON.stringify(steps)}) {
        await dataSource[step]();
        console.log(JSON.stringify((await dataSource.query(sql)).map(({ body }) => body)));
      }
      await dataSource.destroy();
    });`;
  const { stdout } = await node(['-e', source]);
  return stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

const UP_AND_DOWN = ['runMigrations', 'undoLastMigration'];

// Each test starts from the blog as it was before its trigger migration was generated.
beforeAll(async () => {
  blog = await linkedBlog();
  for (const [file, source] of Object.entries(BY_HAND)) await appendFile(join(blog, file), source);
  await compile(blog, '--noCheck');
});

beforeEach(async () => {
  for (const folder of ['src/migrations', 'dist/migrations']) {
    const names = (await readdir(join(blog, folder))).filter(isGenerated);
    for (const name of names) await rm(join(blog, folder, name));
  }
  database = await freshDatabase();
  await migrate(['runMigrations']);
});

it("`setup` writes the blog's committed migration again, which runs up and down", async () => {
  const name = (await readdir(join(BLOG, 'src/migrations'))).find(isGenerated)!;
  const committed = await readFile(join(BLOG, 'src/migrations', name), 'utf8');

  const { stdout } = await node(breakwaterCommand([...SETUP, '--out', 'src/migrations'], {}).args);

  const [, file] = /^Wrote (src\/migrations\/\d{13}-breakwater\.ts)\. /.exec(stdout)!;
  const source = await readFile(join(blog, file), 'utf8');
  expect(withoutTimestamp(source)).toBe(withoutTimestamp(committed));
  await compile(blog);
  const [up, down] = await migrate(UP_AND_DOWN);
  expect(up).toHaveLength(committed.match(/CREATE TRIGGER/g)!.length);
  expect(down).toEqual([]);
});

it('writes a migration that type-checks and runs up and down', async () => {
  const file = await generate(...ARGS);
  expect(file).toMatch(/^src\/migrations\/\d{13}-breakwater-triggers\.ts$/);
  await compile(blog);
  const [up, down] = await migrate(UP_AND_DOWN);
  expect(up).toHaveLength(TRIGGERS);
  expect(down).toEqual([]);
});

it.each([
  ['commonjs', 'cjs'],
  ['module', 'mjs'],
])('writes a migration in the language %s that runs up and down', async (language, extension) => {
  const file = await generate(...ARGS, '--language', language, '--out', `new/${language}`);
  expect(file).toMatch(new RegExp(`^new/${language}/.*\\.${extension}$`));
  const [up, down] = await migrate(UP_AND_DOWN, [file]);
  expect(up).toHaveLength(TRIGGERS);
  expect(down).toEqual([]);
});

describe('once the triggers are installed', () => {
  let first: string;
  let installed: string[];
  beforeEach(async () => {
    first = await generate(...ARGS, '--language', 'commonjs', '--out', 'installed');
    [installed] = await migrate(['runMigrations'], [first]);
  });

  it("says that nothing is needed, and ends although the app's files keep a timer", async () => {
    await writeFile(join(blog, 'timer.js'), 'setInterval(() => {}, 1000);');
    expect(await triggers(['timer.js', ...ARGS, '--out', 'unneeded'])).toEqual({
      stdout: 'The triggers match the declarations already.\n',
      stderr: '',
    });
    expect(existsSync(join(blog, 'unneeded'))).toBe(false);
  });

  it('writes a migration for a new declaration, whose down brings the old triggers back', async () => {
    const declaration = "require('nestjs-breakwater').watch('articles', { by: ['title'] })";
    await writeFile(join(blog, 'titles.js'), `exports.titles = ${declaration};`);
    const second = await generate('titles.js', ...ARGS, '--language', 'commonjs', '--out', 'next');
    const [up, down] = await migrate(UP_AND_DOWN, [first, second]);
    expect(installed.join()).not.toContain('title');
    expect(up.join()).toContain('title');
    expect(down).toEqual(installed);
  });
});

it('warns of a migration that has not run, and does not run it', async () => {
  const args = [...ARGS, '--language', 'commonjs', '--out'];
  const file = await generate(...args, 'dist/migrations');
  await writeFile(join(blog, file.replace(/cjs$/, 'js')), await readFile(join(blog, file)));
  const { stderr } = await triggers([...args, 'again']);
  expect(stderr).toMatch(/BreakwaterTriggers\d{13} has not run/);
  expect(await database.query('SHOW TRIGGERS')).toEqual([]);
});

describe("in an app that lacks Breakwater's own migrations", () => {
  const ADVICE = 'Add CreateBreakwaterTables1766620800000 and AddChangeLog1798300000000';
  beforeEach(async () => {
    await database.query('DROP TABLE breakwater_outbox');
    const source = `
      const { dataSource } = require('./dist/data-source.js');
      exports.dataSource = dataSource.setOptions({ migrations: [], migrationsRun: false });`;
    await writeFile(join(blog, 'bare.js'), source);
  });

  it('refuses triggers, which would make every write fail', async () => {
    await expect(triggers(['dist/caches.js', '-d', 'bare.js'])).rejects.toThrow(ADVICE);
    const install = `
      const { installTriggers } = require('nestjs-breakwater');
      const { users } = require('./dist/caches.js');
      require('./bare.js').dataSource.initialize().then((one) => installTriggers(one, [users]));`;
    await expect(node(['-e', install])).rejects.toThrow(ADVICE);
    expect(await database.query('SHOW TRIGGERS')).toEqual([]);
  });
});

it('says what is wrong with a file that it is given', async () => {
  const mistakes = [
    ['dist/none.js', 'dist/data-source.js', 'There is no file dist/none.js'],
    ['src/caches.ts', 'dist/data-source.js', 'Build src/caches.ts first'],
    ['dist/env.js', 'dist/data-source.js', 'No watch() declaration is exported by dist/env.js'],
    ['dist/caches.js', 'dist/env.js', 'dist/env.js exports no TypeORM DataSource'],
  ];
  for (const [file, dataSource, message] of mistakes) {
    await expect(triggers([file, '-d', dataSource])).rejects.toMatchObject({
      code: 1,
      stderr: expect.stringContaining(message),
    });
  }
});
