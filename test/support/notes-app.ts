import { Controller, Get } from '@nestjs/common';
import {
  BreakwaterModule,
  Cached,
  CacheRegistry,
  Database,
  defineCache,
  Heartbeat,
  keys,
  Penetration,
  Transactions,
} from '../../src/lib/index.js';
import { breakwaterOn, LIMITS, startHostApp, untilTrusted } from './host-app.js';
import { connectAndMigrate } from './host-database.js';
import { freshDatabase, freshRedis, holdNextLoad } from './index.js';

/** A Redis, and a database with notes 1 to 1000, each saying "old". */
export async function notesStores(optionsFor = (url) => ({ url })) {
  const [database, redis] = await Promise.all([freshDatabase(), freshRedis()]);
  await database.query('CREATE TABLE notes (id INT PRIMARY KEY, text VARCHAR(100) NOT NULL)');
  const rows = Array.from({ length: 1000 }, (_, index) => [index + 1, 'old']);
  await database.query('INSERT INTO notes VALUES ?', [rows]);
  const { url, ...options } = optionsFor(database.url);
  return { database, redis, dataSource: await connectAndMigrate(url, options) };
}

/** For `cache`, in a test whose keys are not all numbers. Such a cache has no Bloom filter. */
export const TEXT_KEYS = { key: keys.text, listKeys: undefined };

/**
 * The library alone, in front of the notes. `probe.loads` lists every load, and `probe.afterQuery`
 * runs between a load's query and its return, which is where a test holds it or breaks it.
 */
export async function startNotesApp(stores, { adapter, beforeInit, cache = {}, ...options } = {}) {
  const probe = { loads: [], afterQuery: undefined };
  const mysql = new Database(stores.dataSource);
  const noteCache = defineCache({
    name: 'note',
    key: keys.bigint,
    async load(ids) {
      probe.loads.push({ keys: ids, at: performance.now() });
      const rows = await mysql.read('SELECT id, text FROM notes WHERE id IN (?)', [ids]);
      await probe.afterQuery?.(ids);
      return new Map(rows.map((row) => [row.id, row]));
    },
    async listKeys(after = '0', limit) {
      const sql = 'SELECT id FROM notes WHERE id > ? ORDER BY id LIMIT ?';
      return (await mysql.read(sql, [after, limit])).map(({ id }) => id);
    },
    dependsOn: () => [],
    version: 1,
    ...cache,
  });

  @Controller('notes')
  class NotesController {
    @Get(':id')
    @Cached(noteCache)
    @Penetration({ bloomFilter: false })
    findOne() {}
  }

  const host = await startHostApp(
    {
      imports: [
        breakwaterOn(stores.redis, {
          dataSource: stores.dataSource,
          disable: ['hotKeys'],
          ...LIMITS,
          ...options,
        }),
        BreakwaterModule.forFeature([noteCache]),
      ],
      controllers: [NotesController],
    },
    { adapter, beforeInit },
  );
  const heartbeat = host.app.get(Heartbeat);
  await untilTrusted(host.app);
  const transactions = host.app.get(Transactions);
  return {
    ...host,
    probe,
    heartbeat,
    transactions,
    cache: host.app.get(CacheRegistry).get('note'),
    read: (id, headers) => host.http.get(`/notes/${id}`, headers),
    write: (id, text) =>
      transactions.run(async (tx) => {
        await tx.manager.query('REPLACE INTO notes VALUES (?, ?)', [id, text]);
        tx.invalidate(noteCache, id);
      }),
    holdNextLoad: () => holdNextLoad(probe),
  };
}

export const noteKey = (space, id) => `test:v3:${space}:{note:${id}}`;
