import { chown } from 'node:fs/promises';
import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createPool } from 'mysql2/promise';
import pg from 'pg';
import { Database } from '../../../src/tools/rig/database.js';
import { freePort } from '../../../src/tools/launcher/ports.js';
import { run } from '../../../src/tools/launcher/programs.js';
import { scratchFolder } from '../../../src/tools/launcher/scratch-folder.js';
import { createBreakwaterTables, installTriggers, watch } from '../../../src/lib/index.js';
import { atEndOfFile, eventually, freshDatabase, privateMysql } from '../../support/index.js';
import { NOBODY, PostgresServer } from '../../support/postgres-server.js';
import { startPostgres } from '../../support/postgres.js';

const refer = (column, table) =>
  `${column} int NOT NULL, FOREIGN KEY (${column}) REFERENCES ${table} (id)`;
const KEYED = 'id int PRIMARY KEY';
const BLOG = {
  users: `${KEYED}, name varchar(100) NOT NULL UNIQUE, bio varchar(100) NOT NULL`,
  tags: `${KEYED}, name varchar(100) NOT NULL UNIQUE, about varchar(100) NOT NULL`,
  articles: `${KEYED}, slug varchar(100) NOT NULL UNIQUE, title varchar(100) NOT NULL,
    ${refer('author_id', 'users')}`,
  comments: `${KEYED}, body varchar(100) NOT NULL,
    ${refer('article_id', 'articles')}, ${refer('author_id', 'users')}`,
  article_tags: `${refer('article_id', 'articles')}, ${refer('tag_id', 'tags')},
    PRIMARY KEY (article_id, tag_id)`,
};

const TABLES = [
  'CREATE TABLE authors (id int PRIMARY KEY, text varchar(100) NOT NULL)',
  'CREATE TABLE notes (id int PRIMARY KEY, text varchar(100) NOT NULL, author_id int NOT NULL)',
  ...Object.entries(BLOG).map(([name, columns]) => `CREATE TABLE ${name} (${columns})`),
];

/** One app's database, and its copy on a second server. */
export interface Replicated {
  url: string;
  replicaUrl: string;
  /** Runs SQL on the primary, as another program would. */
  query(sql: string): Promise<unknown[]>;
  /** Writes to the primary. The replica lacks the write until the returned function is called. */
  writeAhead(sql: string): Promise<() => Promise<unknown>>;
}

export interface Servers {
  /** A database with the app's tables and their triggers. */
  replicated(): Promise<Replicated>;
  empty(): Promise<Pick<Replicated, 'url' | 'query'>>;
}

/** A MySQL replica is a server of its own that repeats the primary's writes. Here we repeat them. */
export async function mysqlServers(): Promise<Servers> {
  const second = await privateMysql();
  const replicated: Servers['replicated'] = async () => {
    const primary = await freshDatabase();
    const replica = await Database.create(second.url, primary.name);
    atEndOfFile(() => replica.close());
    await prepare(createPool(primary.url));
    for (const sql of TABLES) await replica.query(sql);
    return {
      url: primary.url,
      replicaUrl: replica.url,
      query: (sql) => primary.query(sql),
      async writeAhead(sql) {
        await primary.query(sql);
        return () => replica.query(sql);
      },
    };
  };
  return { replicated, empty: () => freshDatabase() };
}

/** A standby is a copy of every byte, so that little tells it from its primary. We use a real one. */
export async function postgresServers(): Promise<Servers> {
  const server = await startPostgres();
  const standby = new pg.Client((await standbyOf(server)).url);
  await standby.connect();
  atEndOfFile(() => standby.end());
  const replicated: Servers['replicated'] = async () => {
    const primary = await server.createDatabase();
    const catchUp = async () => {
      await standby.query('SELECT pg_wal_replay_resume()');
      const [{ lsn }] = await primary.query('SELECT pg_current_wal_lsn() AS lsn');
      await eventually(async () => {
        const { rows } = await standby.query('SELECT pg_last_wal_replay_lsn() >= $1 AS done', [
          lsn,
        ]);
        expect(rows).toEqual([{ done: true }]);
      });
    };
    await prepare(new pg.Pool({ connectionString: primary.url }));
    await catchUp();
    return {
      url: primary.url,
      replicaUrl: Object.assign(new URL(primary.url), { port: standby.port }).href,
      query: (sql) => primary.query(sql),
      async writeAhead(sql) {
        await eventually(async () => {
          await standby.query('SELECT pg_wal_replay_pause()');
          const { rows } = await standby.query('SELECT pg_get_wal_replay_pause_state() AS state');
          expect(rows).toEqual([{ state: 'paused' }]);
        });
        await primary.query(sql);
        return catchUp;
      },
    };
  };
  return { replicated, empty: () => server.createDatabase() };
}

async function standbyOf({ program, url }: PostgresServer): Promise<PostgresServer> {
  const folder = await scratchFolder('standby');
  const standby = new PostgresServer(program, await freePort(), folder, {});
  atEndOfFile(() => standby.stop());
  if (NOBODY) await chown(folder.path, NOBODY.uid, NOBODY.gid);
  const args = ['-d', url, '-D', 'data', '--write-recovery-conf', '--checkpoint=fast', '--no-sync'];
  const copier = join(dirname(realpathSync(program.file)), 'pg_basebackup');
  await run(copier, args, { cwd: folder.path, env: { PATH: process.env.PATH }, ...NOBODY });
  await standby.start();
  return standby;
}

async function prepare(pool): Promise<void> {
  for (const sql of TABLES) await pool.query(sql);
  await createBreakwaterTables(pool);
  const declared = [watch('notes', { by: ['id'] }), watch('authors', { by: ['id'] })];
  await installTriggers(pool, [...declared, ...Object.keys(BLOG)]);
  await pool.end();
}
