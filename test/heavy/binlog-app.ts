import { DataSource } from 'typeorm';
import {
  AddChangeLog1798300000000,
  Binlog,
  BinlogModule,
  BreakwaterModule,
  CacheRegistry,
  CreateBreakwaterTables1766620800000,
  Heartbeat,
} from '../../src/lib/index.js';
import { breakwaterOn, startHostApp } from '../support/host-app.js';
import { atEndOfFile, eventually, freshDatabase, waitFor } from '../support/index.js';

export async function pagesDatabase(server) {
  const database = await freshDatabase(server);
  const migrations = [CreateBreakwaterTables1766620800000, AddChangeLog1798300000000];
  const dataSource = new DataSource({ type: 'mysql', url: database.url, migrations });
  await (await dataSource.initialize()).runMigrations();
  await dataSource.destroy();
  await database.query(
    'CREATE TABLE pages (id INT PRIMARY KEY, slug VARCHAR(40) UNIQUE, body TEXT)',
  );
  await database.query("INSERT INTO pages VALUES (1, 'home', 'Hello')");
  return database;
}

/** Somebody else's app, which caches pages by one of their columns and follows the binlog. */
export async function startPagesApp(database, redis, options = {}) {
  const { mode, keyColumn = 'id', connection } = options;
  const dataSource = new DataSource({ type: 'mysql', url: database.url, ...connection });
  await dataSource.initialize();
  atEndOfFile(() => dataSource.destroy().catch(() => undefined));
  const load = async (keys) => {
    const rows = await dataSource.query('SELECT * FROM pages WHERE ?? IN (?)', [keyColumn, keys]);
    return new Map(rows.map((row) => [String(row[keyColumn]), row.body]));
  };
  const { app, close } = await startHostApp({
    imports: [
      breakwaterOn(redis, { dataSource, keyPrefix: `${database.name}:${keyColumn}` }),
      BreakwaterModule.forFeature({ name: 'page', useFactory: () => ({ load }) }),
      BinlogModule.forRoot({ mode, tables: [{ table: 'pages', cache: 'page', keyColumn }] }),
    ],
  });
  const cache = app.get(CacheRegistry).get('page');
  const stats = () => app.get(Binlog).stats();
  const shows = (key, body) =>
    eventually(async () => {
      const answer = await cache.get(key);
      expect(answer.kind === 'found' ? cache.decode(answer) : null).toBe(body);
    });

  /** Caches a page in the newest epoch, with no second delete still to come. */
  const cached = (key) =>
    waitFor(async () => {
      const [{ token }] = await database.query('SELECT token FROM breakwater_epoch');
      const pending = await database.query('SELECT 1 FROM breakwater_outbox');
      if (pending.length > 0 || app.get(Heartbeat).state.epoch !== token) return false;
      return stats().state === 'current' && (await cache.get(key)).source === 'local';
    });
  return { stats, shows, cached, close };
}
