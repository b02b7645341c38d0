import { Exclude } from 'class-transformer';
import { Column, DataSource, Entity, ManyToOne, PrimaryColumn } from 'typeorm';
import { SchemaGuard } from '../../src/lib/rows/schema-guard.js';
import {
  BreakwaterModule,
  CacheService,
  defineCache,
  Heartbeat,
  installTriggers,
  keys,
  Transactions,
  WatchedTable,
} from '../../src/lib/index.js';
import { outboxDrained } from './freshness.js';
import { breakwaterOn, startHostApp, stopWithApps, untilTrusted, warnings } from './host-app.js';
import { connect, MIGRATIONS } from './host-database.js';
import { keptLog } from './kept-log.js';
import {
  describeOnMariadb,
  eventually,
  freshDatabase,
  freshRedis,
  holdNextLoad,
  privateMariadb,
  STRONG_READ,
  waitFor,
} from './index.js';

@Entity('shelves')
export class Shelf {
  @PrimaryColumn('int') id;
}

@Entity('books')
export class Book {
  @PrimaryColumn('int') id;
  @Column('varchar', { name: 'genre_name', nullable: true }) genre;
  @Column('int') stock;
  @Column('datetime') addedAt;
  @Exclude() @Column('varchar') secret;
  @ManyToOne(() => Shelf) shelf;
}

const SCHEMA = [
  'CREATE TABLE shelves (id INT PRIMARY KEY)',
  `CREATE TABLE books (
     id INT AUTO_INCREMENT PRIMARY KEY, genre_name VARCHAR(300), stock INT NOT NULL DEFAULT 1,
     addedAt DATETIME NOT NULL DEFAULT '2020-02-02', secret VARCHAR(9) NOT NULL DEFAULT 'secret', shelfId INT,
     FOREIGN KEY (shelfId) REFERENCES shelves (id) ON DELETE CASCADE ON UPDATE CASCADE
   ) CHARSET=utf8mb4`,
  `CREATE TABLE reviews (
     id INT PRIMARY KEY, bookId INT, FOREIGN KEY (bookId) REFERENCES books (id) ON DELETE SET NULL
   )`,
  'INSERT INTO shelves VALUES (1), (2)',
  "INSERT INTO books (id, genre_name, shelfId) VALUES (1, 'crime', 1), (2, 'poetry', 2), (3, 'crime', NULL)",
  'INSERT INTO reviews VALUES (1, 1), (2, 2)',
];

/** Runs the tests on the shared MySQL, and again on a MariaDB. They get a way to a fresh database. */
export function describeOnBothServers(name, tests) {
  describe(`${name}, on MySQL`, () => tests(() => freshDatabase(), 'mysql'));
  describeOnMariadb(`${name}, on MariaDB`, () => {
    let server;
    beforeAll(async () => (server = await privateMariadb()));
    tests(() => freshDatabase(server), 'mariadb');
  });
}

export const connectToBooks = (url, options) =>
  connect(url, { charset: 'utf8mb4', entities: [Shelf, Book], ...options });

/** Books 1 and 3 are crime and book 2 is poetry. Books 1 and 2 each have a shelf and a review. */
export async function bookStores(declarations, given) {
  const database = given ?? (await freshDatabase());
  for (const statement of SCHEMA) await database.query(statement);
  const dataSource = await connectToBooks(database.url, {
    migrations: MIGRATIONS,
    migrationsRun: true,
  });
  await installTriggers(
    dataSource,
    declarations.filter((one) => one instanceof WatchedTable),
  );
  await dataSource.destroy();
  return { database, redis: await freshRedis() };
}

/** A list of ids by SQL, in which `?` is the key. */
export function listOf(name, sql, dependsOn, options = {}) {
  return defineCache({
    name,
    key: keys.text,
    inject: ['PROBE'],
    loadOne: async (key, probe) => (await probe.query(sql, [key])).map(({ id }) => id),
    dependsOn,
    // As in a GET. A strong read would hide a write that the instance has not noticed.
    consistency: 'bounded',
    timeoutMs: 20_000,
    ...options,
  });
}

/** For a test that needs only the name of a cache. */
export const bookCache = defineCache({
  name: 'book',
  key: keys.integer,
  load: async () => new Map(),
  dependsOn: () => [],
});

export const BY_GENRE = 'SELECT id FROM books WHERE genre_name = ? ORDER BY id';

/** One instance, with a DataSource of its own. A loader that injects `PROBE` can be counted and held. */
export async function startBooksApp({ database, redis }, declarations, given = {}) {
  const {
    providers = [],
    imports = [],
    controllers = [],
    url = database.url,
    charset = 'utf8mb4',
    entities = [Shelf, Book],
    ...options
  } = given;
  const dataSource = await connect(url, { charset, entities });
  const probe = {
    queries: 0,
    afterQuery: undefined,
    async query(sql, parameters) {
      probe.queries++;
      const rows = await dataSource.query(sql, parameters);
      await probe.afterQuery?.();
      return rows;
    },
  };
  stopWithApps(() => dataSource.destroy());
  const { app, close, http } = await startHostApp(
    {
      imports: [
        breakwaterOn(redis, { dataSource, disable: ['hotKeys'], slowReadMs: 0, ...options }),
        BreakwaterModule.forFeature(declarations),
        ...imports,
      ],
      providers: [
        { provide: 'PROBE', useValue: probe },
        { provide: DataSource, useValue: dataSource },
        ...providers,
      ],
      controllers,
    },
    { logger: keptLog(warnings) },
  );
  stopWithApps(close);
  const [caches, heartbeat] = [app.get(CacheService), app.get(Heartbeat)];
  await untilTrusted(app);
  const settle = async () => {
    await eventually(() => app.get(SchemaGuard).check());
    await outboxDrained(database);
    await eventually(() => heartbeat.beat());
  };
  return {
    app,
    http,
    caches,
    heartbeat,
    dataSource,
    probe,
    warnings,
    transactions: app.get(Transactions),
    /** Until every write and change of the schema so far is in the log, and this instance has read it. */
    settle,
    /** Reads until the key has a local copy that no earlier write can outdate. */
    async warm(cache, ...some) {
      await settle();
      for (const key of some)
        await waitFor(async () =>
          ['local', 'absent'].includes((await caches.read(cache, key)).source),
        );
    },
    /** A strong read, as `[value, 'hit' or 'miss']`. */
    async ask(cache, key) {
      const { value, source } = await caches.read(cache, key, STRONG_READ);
      return [value, source === 'origin' ? 'miss' : 'hit'];
    },
    holdNextLoad: () => holdNextLoad(probe),
  };
}
