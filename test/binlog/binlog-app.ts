import { createPool } from 'mysql2/promise';
import { DataSource } from 'typeorm';
import {
  Binlog,
  BinlogModule,
  BreakwaterModule,
  CacheRegistry,
  defineCache,
  Heartbeat,
  keys,
} from '../../src/lib/index.js';
import { breakwaterOn, startHostApp } from '../support/host-app.js';
import { connectAndMigrate } from '../support/host-database.js';
import { atEndOfFile, eventually, freshDatabase, waitFor } from '../support/index.js';

export async function pagesDatabase(server) {
  const database = await freshDatabase(server);
  await (await connectAndMigrate(database.url)).destroy();
  await database.query(
    'CREATE TABLE pages (id INT PRIMARY KEY, slug VARCHAR(40) UNIQUE, body TEXT)',
  );
  await database.query("INSERT INTO pages VALUES (1, 'home', 'Hello')");
  return database;
}

/**
 * Somebody else's app, which caches pages by one of their columns and follows the binlog. Each of
 * `others` is a further table like `pages`, with a cache of its name. `followed` picks among them.
 */
export async function startPagesApp(database, redis, options = {}) {
  const { mode, keyColumn = 'id', connection, others = [], followed = [] } = options;
  const dataSource = new DataSource({ type: 'mysql', url: database.url, ...connection });
  await dataSource.initialize();
  atEndOfFile(() => dataSource.destroy().catch(() => undefined));
  const pool = options.onPool && createPool(database.url);
  if (pool) atEndOfFile(() => pool.end());
  const cacheOf = (table, name = table) => {
    const load = async (asked) => {
      const sql = 'SELECT * FROM ?? WHERE ?? IN (?)';
      const rows = await dataSource.query(sql, [table, keyColumn, asked]);
      return new Map(rows.map((row) => [String(row[keyColumn]), row.body]));
    };
    return BreakwaterModule.forFeature([
      defineCache({ name, key: keys.text, load, dependsOn: () => [] }),
    ]);
  };
  const tables = [
    { table: 'pages', cache: 'page', keyColumn },
    ...followed.map((table) => ({ table, cache: table })),
  ];
  const keyPrefix = `${database.name}:${keyColumn}`;
  const { app, close } = await startHostApp({
    imports: [
      breakwaterOn(redis, {
        ...(pool ? { pool } : { dataSource }),
        keyPrefix,
        ...options.breakwater,
      }),
      cacheOf('pages', 'page'),
      ...others.map((table) => cacheOf(table)),
      BinlogModule.forRoot({ mode, tables }),
    ],
  });
  const cache = (name) => app.get(CacheRegistry).get(name);
  const stats = () => app.get(Binlog).stats();
  const read = async (key, name = 'page') => {
    const answer = await cache(name).get(key);
    return answer.kind === 'found' ? cache(name).decode(answer) : null;
  };
  const shows = (key, body, name) =>
    eventually(async () => expect(await read(key, name)).toBe(body));

  /** Caches a row, with every change so far in the log and known to this instance. */
  const cached = (key, name = 'page') =>
    waitFor(async () => {
      if ((await database.query('SELECT 1 FROM breakwater_outbox')).length > 0) return false;
      await app.get(Heartbeat).beat();
      return stats().state === 'current' && (await cache(name).get(key)).source === 'local';
    });
  return { stats, read, shows, cached, close };
}
