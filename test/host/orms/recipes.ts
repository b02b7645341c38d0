// Runs the recipes for Drizzle and MikroORM as a user would, with their real schema tools. The tests
// are in this folder because its app has those packages installed.
import { mkdtemp, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { transform } from '@swc/core';
import { type Command, ManagedProcess } from '../../../src/tools/launcher/managed-process.js';
import { Project } from '../../package/stacks/project.js';
import { eventually, PACKAGE_ROOT } from '../../support/index.js';
import type { Servers } from './databases.js';

interface Recipe {
  file: (dialect: string) => string;
  /** What the project's package.json lists. */
  packages: string[];
  /** The command that makes the database fit the app's schema. */
  update: string;
  setting: RegExp;
}

const DRIZZLE: Recipe = {
  file: (dialect) => `drizzle-${dialect}.recipe.ts`,
  packages: ['drizzle-orm'],
  update: 'drizzle-kit push --config recipe.ts --verbose --force',
  setting: /tablesFilter:.*/,
};

const MIKRO_ORM: Recipe = {
  file: () => 'mikro-orm.recipe.ts',
  packages: ['@mikro-orm/core', '@mikro-orm/cli'],
  update: 'mikro-orm schema:update --config ./recipe.js --run',
  setting: /schemaGenerator:.*/,
};

const COMPILER_OPTIONS = {
  experimentalDecorators: true,
  module: 'nodenext',
  strict: true,
  skipLibCheck: true,
  types: ['node'],
  typeRoots: [join(PACKAGE_ROOT, 'node_modules/@types')],
};

const SETUP = 'breakwater setup users articles';

/** `shared` gives the folder of the installed app, and the servers of this dialect. */
export function recipeCases(
  dialect: string,
  shared: () => { folder: string; servers: Servers },
): void {
  /** A project inside the installed app, so that it finds the packages, and an empty database. */
  async function copyOf({ file, packages }: Recipe) {
    const { folder, servers } = shared();
    const project = new Project(await mkdtemp(join(folder, 'recipe-')));
    const database = await servers.empty();
    const env = { DATABASE_URL: database.url };
    const source = (await readFile(join(PACKAGE_ROOT, 'test/recipes', file(dialect)), 'utf8'))
      .replace(`./${file(dialect)}`, './recipe.ts')
      .replace('@mikro-orm/postgresql', dialect === 'mysql' ? '@mikro-orm/mysql' : '$&');

    async function write(text: string) {
      await project.write('recipe.ts', text);
      await project.write('recipe.js', await compile(text));
    }
    await write(source);
    const dependencies = Object.fromEntries(packages.map((name) => [name, '*']));
    await project.write('package.json', { type: 'module', dependencies });
    await project.write('tsconfig.json', {
      compilerOptions: COMPILER_OPTIONS,
      files: ['recipe.ts'],
    });
    await project.run(join(PACKAGE_ROOT, 'node_modules/.bin/tsc'), ['--noEmit']);

    /** It throws unless the command exits with 0. */
    function run(line: string) {
      const [program, ...args] = line.split(' ');
      return project.run(join(folder, 'node_modules/.bin', program), args, env);
    }

    async function tables() {
      const here = dialect === 'mysql' ? 'DATABASE()' : 'current_schema()';
      const rows = await database.query(
        `SELECT table_name AS name FROM information_schema.tables WHERE table_schema = ${here}`,
      );
      return new Set(rows.map(({ name }) => name));
    }

    async function expectCachingToWork() {
      expect(await run('breakwater check')).toContain('Checked: articles, users.');
      await database.query("INSERT INTO users (id, name) VALUES (1, 'Ann')");
      await database.query("INSERT INTO articles (id, title, author_id) VALUES (1, 'Tides', 1)");
      const app = new RecipeApp(project.folder, env);
      try {
        await app.start();
        await eventually(() => expect(app.logs).toContain('A hit: Tides, by Ann'));
        await database.query("UPDATE users SET name = 'Bea'");
        await eventually(() => expect(app.logs).toContain('A hit: Tides, by Bea'));
      } finally {
        await app.kill();
      }
    }
    return { database, source, write, run, tables, expectCachingToWork };
  }

  it.each([
    ['Drizzle', DRIZZLE],
    ['MikroORM', MIKRO_ORM],
  ])("keeps Breakwater's tables from %s, with the setting that setup prints", async (_, recipe) => {
    const copy = await copyOf(recipe);
    await copy.run(recipe.update);
    const [, advice] = (await copy.run(SETUP)).split('So that your schema tool');
    const lines = advice.match(/(?<=\n +)\S.*/g)!;
    expect(lines).toContainEqual(expect.stringMatching(recipe.setting));
    expect(lines.filter((line) => !copy.source.includes(line))).toEqual([]);
    const tables = await copy.tables();
    expect(tables).toContain('breakwater_log');

    // The tool has done its work if this table is gone.
    await copy.database.query('CREATE TABLE leftover (id int PRIMARY KEY)');
    // drizzle-kit exits with 0 even if a statement fails.
    expect(await copy.run(recipe.update)).not.toMatch(/error|breakwater_/i);
    expect(await copy.tables()).toEqual(tables);
    await copy.expectCachingToWork();

    await copy.write(copy.source.replace(recipe.setting, ''));
    await copy.run(recipe.update);
    expect(await copy.tables()).not.toContain('breakwater_log');
  });

  it("writes a migration that Drizzle's migrator runs", async () => {
    const { database, run, tables, expectCachingToWork } = await copyOf(DRIZZLE);
    await database.query('CREATE TABLE users (id int PRIMARY KEY, name text)');
    await database.query('CREATE TABLE articles (id int PRIMARY KEY, title text, author_id int)');
    await run('drizzle-kit generate --config recipe.ts --custom --name breakwater');
    await run(`${SETUP} --out drizzle/0000_breakwater.sql`);
    expect(await tables()).toEqual(new Set(['articles', 'users']));
    await run('drizzle-kit migrate --config recipe.ts');
    await expectCachingToWork();
  });
}

async function compile(source: string): Promise<string> {
  const { code } = await transform(source, {
    jsc: {
      target: 'es2022',
      parser: { syntax: 'typescript', decorators: true },
      transform: { legacyDecorator: true, decoratorMetadata: true, useDefineForClassFields: false },
    },
  });
  return code;
}

class RecipeApp extends ManagedProcess {
  constructor(
    private readonly folder: string,
    private readonly env: NodeJS.ProcessEnv,
  ) {
    super();
  }

  protected command(): Command {
    return { file: process.execPath, args: ['../run-recipe.js'], cwd: this.folder, env: this.env };
  }

  protected isReady(): boolean {
    return this.logs.includes('The app has started');
  }
}
