// The app that the contract is tried on. It uses only what the package exports.
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  BreakwaterModule,
  CacheService,
  Database,
  defineCache,
  Heartbeat,
  keys,
  Transactions,
  watch,
} from '../../src/lib/index.js';
import type { ContractDatabase } from './databases.js';
import type { Host } from './hosts.js';

export const BOUND_MS = 1000;

/** `items` are cached by key, and their writes name the key. `books` have triggers. */
export const SCHEMA = [
  'CREATE TABLE items (id INT PRIMARY KEY, name VARCHAR(50) NOT NULL, stock INT DEFAULT 10)',
  'CREATE TABLE shelves (id INT PRIMARY KEY)',
  `CREATE TABLE books (
     id INT PRIMARY KEY,
     shelf INT NOT NULL,
     FOREIGN KEY (shelf) REFERENCES shelves (id) ON DELETE CASCADE)`,
];

export const books = watch('books', { by: ['shelf'] });

export interface AppOptions {
  database: ContractDatabase;
  host: Host;
  redisUrl: string;
  /** By default so long that a busy machine gives no 503. */
  timeoutMs?: number;
}

export async function startApp({ database, host, redisUrl, timeoutMs = 10_000 }: AppOptions) {
  const { spell } = database;
  /** Loads of `items`. A load calls `afterQuery` once it has read its row. */
  const probe = { running: 0, mostAtOnce: 0, afterQuery: undefined as undefined | (() => unknown) };

  const itemCache = defineCache({
    name: 'item',
    // The cases read outside a request, where a read would be strong.
    consistency: 'bounded',
    key: keys.integer,
    timeoutMs,
    inject: [Database],
    async loadOne(id, limited) {
      probe.mostAtOnce = Math.max(probe.mostAtOnce, ++probe.running);
      try {
        const [row] = await limited.read(spell('SELECT name FROM items WHERE id = ?'), [id]);
        await probe.afterQuery?.();
        return row?.name;
      } finally {
        probe.running--;
      }
    },
    async listKeys(after, limit, limited) {
      const sql = spell('SELECT id FROM items WHERE id > ? ORDER BY id LIMIT ?');
      return (await limited.read(sql, [after ?? 0, limit])).map(({ id }) => id);
    },
    dependsOn: () => [],
  });

  const shelfCache = defineCache({
    name: 'shelf',
    consistency: 'bounded',
    key: keys.integer,
    timeoutMs,
    async loadOne(shelf) {
      const sql = spell('SELECT id FROM books WHERE shelf = ? ORDER BY id');
      return (await host.query(sql, [shelf])).map(({ id }) => id);
    },
    dependsOn: (shelf) => [books.where({ shelf })],
  });

  @Module({
    imports: [
      BreakwaterModule.forRoot({
        ...host.options,
        redis: { url: redisUrl, timeoutMs: 10_000 },
        keyPrefix: database.name,
        stalenessBoundMs: BOUND_MS,
        secondDeleteDelayMs: 0,
        transactionTimeoutMs: 5000,
        // Warming a hot key would look like a miss.
        disable: ['hotKeys', ...(process.env.DISABLED_DEFENCES?.split(',') ?? [])],
      }),
      BreakwaterModule.forFeature([books, itemCache, shelfCache]),
    ],
  })
  class AppModule {}

  const app = await NestFactory.createApplicationContext(AppModule, {
    logger: false,
    abortOnError: false,
  });
  const caches = app.get(CacheService);
  const transactions = app.get(Transactions);

  /** The work gets `sql`, which takes `?` for a value, and the transaction itself. */
  const transact = (work) =>
    transactions.run((tx) => work((sql, values) => tx.query(spell(sql), values), tx));
  const writeItem = (id, sql, values) =>
    transact(async (query, tx) => {
      await query(sql, values);
      tx.invalidate(itemCache, id);
    });

  return {
    app,
    host,
    probe,
    transact,
    heartbeat: () => app.get(Heartbeat).state,
    item: (id, options?) => caches.read(itemCache, id, options),
    shelf: (id, options?) => caches.read(shelfCache, id, options),
    create: (id, name) => writeItem(id, 'INSERT INTO items (id, name) VALUES (?, ?)', [id, name]),
    rename: (id, name) => writeItem(id, 'UPDATE items SET name = ? WHERE id = ?', [name, id]),
  };
}
