import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { runInThisContext } from 'node:vm';
import { DataSource } from 'typeorm';
import * as library from '../../src/lib/index.js';
import { run } from '../../src/tools/launcher/programs.js';
import { PACKAGE_ROOT } from '../../src/tools/rig/breakwater-command.js';
import { describeOnEachServer } from '../derived/bare-app.js';
import { freshFolder } from '../support/index.js';

const SCHEMA = [
  'CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(99) UNIQUE, bio TEXT, karma INT)',
  `CREATE TABLE posts (id INT PRIMARY KEY, user_id INT, topic INT, score INT, seen INT,
     FOREIGN KEY (user_id) REFERENCES users (id) ON DELETE CASCADE)`,
  'CREATE INDEX by_topic ON posts (topic, score)',
  'CREATE TABLE migrations (id INT PRIMARY KEY)',
  'CREATE VIEW emails AS SELECT email FROM users',
];

describeOnEachServer('breakwater setup', (freshDatabase, server) => {
  let database, folder;
  async function newDatabase() {
    const made = await freshDatabase();
    for (const statement of SCHEMA) await made.query(statement);
    return made;
  }
  beforeEach(async () => ([database, folder] = await Promise.all([newDatabase(), freshFolder()])));

  async function breakwater(line, { url } = database) {
    const args = [join(PACKAGE_ROOT, 'dist/src/tools/cli/core-main.js'), ...line.split(' ')];
    return (await run(process.execPath, args, { cwd: folder, env: { DATABASE_URL: url } })).stdout;
  }
  const watched = async (line) => (await breakwater(line)).match(/(?<=^ {2})\w+: .*/gm);
  const failure = (message) => ({ code: 1, stderr: expect.stringMatching(message) });

  it('watches tables by their keys, and leaves the others as they are', async () => {
    const [users, posts] = ['users: email, id', 'posts: id, topic, user_id'];
    expect(await watched('setup users --hot users.karma')).toEqual([`${users} (hot: karma)`]);
    expect(await watched('setup Posts,')).toEqual([posts, `${users} (hot: karma)`]);
    expect(await watched('setup --all')).toEqual([posts, users]);
    expect(await breakwater('check')).toContain('Checked: posts, users.');
    expect(await watched('setup posts --only')).toEqual([posts]);
    expect(await breakwater('check')).toContain('Checked: posts.');
  });

  it('is the fix that `check` names after a column is renamed', async () => {
    await breakwater('setup posts');
    await database.query('ALTER TABLE posts RENAME COLUMN topic TO subject');
    await expect(breakwater('check')).rejects.toMatchObject(
      failure(/`npx breakwater setup posts`/),
    );

    expect(await watched('setup posts')).toEqual(['posts: id, subject, user_id']);
    await breakwater('check');
  });

  it('changes nothing for a wrong name', async () => {
    for (const [line, message] of [
      ['users post', /no table post\b.*Its tables are: posts, users\./],
      ['emails', /emails is a view/],
      ['breakwater_outbox', /one of Breakwater's own/],
      ['--hot karma', /TABLE\.COLUMN/],
      ['--hot users.carma', /"carma" is not a column of users/],
    ])
      await expect(breakwater(`setup ${line}`)).rejects.toMatchObject(failure(message));
    await expect(breakwater('check')).rejects.toMatchObject(failure(/tables are missing/));
  });

  it('writes SQL that sets up another database, however often it runs', async () => {
    await breakwater('setup --all --out sql/breakwater.sql');
    await expect(breakwater('check')).rejects.toMatchObject(failure(/tables are missing/));
    const parts = (await readFile(join(folder, 'sql/breakwater.sql'), 'utf8')).split(
      '--> statement-breakpoint',
    );
    const other = await newDatabase();

    for (const part of [...parts, ...parts]) await other.query(part);

    expect(await breakwater('check', other)).toContain('Checked: posts, users.');
    await breakwater('setup');
    const columns = `SELECT table_name AS t, column_name AS c, data_type AS d, character_maximum_length AS l,
        is_nullable AS n ${server === 'postgres' ? '' : ', column_type, column_default, column_key, extra'}
      FROM information_schema.columns WHERE table_name LIKE 'breakwater%'
        AND table_schema = ${server === 'postgres' ? 'current_schema' : 'DATABASE'}() ORDER BY t, ordinal_position`;
    expect(await other.query(columns)).toEqual(await database.query(columns));
    expect(await other.query('SELECT 1 FROM breakwater_log')).toHaveLength(1);
  });

  it('writes one TypeORM migration', async () => {
    await breakwater('setup --all --out breakwater.js');
    const exported = {};
    const source = await readFile(join(folder, 'breakwater.js'), 'utf8');
    runInThisContext(`(exports, require) => {${source}}`)(exported, () => library);
    const options = { migrations: Object.values(exported), migrationsTableName: 'ran' };
    const dataSource = await new DataSource({
      type: server,
      url: database.url,
      ...options,
    }).initialize();

    await dataSource.runMigrations();
    expect(await breakwater('check')).toContain('Checked: posts, users.');
    await dataSource.undoLastMigration().finally(() => dataSource.destroy());
    expect(await breakwater('check')).toContain('no table with triggers');
  });

  it("takes the form of the migration, and the schema tool, from the app's packages", async () => {
    const uses = (name) =>
      writeFile(join(folder, 'package.json'), JSON.stringify({ dependencies: { [name]: '*' } }));
    await uses('typeorm');
    expect(await breakwater('setup users --out migrations')).toMatch(
      /migrations\/\d{13}-breakwater\.ts/,
    );
    await uses('drizzle-orm');
    expect(await breakwater('setup users --out migrations')).toMatch(
      /-breakwater\.sql[^]*tablesFilter/,
    );
  });
});
