import { setImmediate as nextTurn } from 'node:timers/promises';
import { Get } from '@nestjs/common';
import { EntitySchema, In } from 'typeorm';
import {
  BreakwaterModule,
  Cached,
  CacheRegistry,
  defineCache,
  Gate,
  keys,
  Penetration,
  RedisConnection,
  Transactions,
} from '../../src/lib/index.js';
import {
  breakwaterOn,
  controllerWith,
  LIMITS,
  startHostApp,
  stopApps,
  stopWithApps,
  untilTrusted,
} from './host-app.js';
import { connect, MIGRATIONS } from './host-database.js';
import { freshDatabase, freshRedis, latch, range, waitFor } from './index.js';

export const Item = new EntitySchema({
  name: 'items',
  columns: { id: { type: 'varchar', primary: true }, label: { type: 'varchar' } },
});

/** Long enough that no read gives up on a busy machine. */
export const PATIENT_MS = 20_000;

/** The decorators of a cached route, from the top down. */
export const cachedGet = (path, cache, options) => [
  Get(path),
  Cached(cache, options),
  Penetration({ bloomFilter: false }),
];

/**
 * Call it at the top of a test file. Each test starts with no items, an empty log and no entries in
 * Redis, and the apps that it starts end with it. The table's usual character set refuses emoji.
 */
export function useShop({
  byName: usuallyByName = false,
  charset = 'utf8mb3',
  ...dataSourceOptions
} = {}) {
  let tests = 0;
  // On a busy machine, the heartbeat and the Redis link may add warnings of their own.
  const record = (...parts) => {
    if (!['Cache', 'ExceptionsHandler'].includes(parts.at(-1))) return;
    shop.log.push(parts.map((part) => part?.stack ?? String(part)).join(' '));
  };

  const shop = {
    log: [],
    logged: (pattern) => shop.log.filter((line) => pattern.test(line)),

    /** Adds or replaces rows, given as `{ id: label }`, behind the cache's back. */
    put: (labels) => shop.database.query('REPLACE INTO items VALUES ?', [Object.entries(labels)]),
    labels: async () =>
      Object.fromEntries(
        (await shop.database.query('SELECT * FROM items')).map(({ id, label }) => [id, label]),
      ),
    find: (id, manager = shop.dataSource.manager) => manager.findOneBy(Item, { id }),
    async load(ids, manager = shop.dataSource.manager) {
      const rows = await manager.findBy(Item, { id: In(ids) });
      return new Map(rows.map((row) => [row.id, row]));
    },

    /**
     * Every cache loads items and is patient, unless its options say otherwise. With `byName` they
     * are declared by name, so that a miss of a route runs its handler.
     */
    async start({
      caches = { item: {} },
      byName = usuallyByName,
      routes,
      root,
      adapter,
      beforeInit,
      ...module
    } = {}) {
      const features = Object.entries(caches).map(([name, given]) => {
        const options = { load: shop.load, timeoutMs: PATIENT_MS, version: 1, ...given };
        return BreakwaterModule.forFeature(
          byName
            ? { name, useFactory: () => options }
            : [defineCache({ name, key: keys.text, dependsOn: () => [], ...options })],
        );
      });
      const base = breakwaterOn(shop.redis, {
        dataSource: shop.dataSource,
        keyPrefix: `shop${tests}`,
        disable: ['hotKeys'],
        auditPerSecond: 0,
        stalenessBoundMs: PATIENT_MS,
        ...LIMITS,
        ...root,
      });
      const host = await startHostApp(
        {
          controllers: routes ? [controllerWith(routes)] : [],
          ...module,
          imports: [base, ...features, ...(module.imports ?? [])],
        },
        { adapter, beforeInit, logger: { log() {}, warn: record, error: record } },
      );
      stopWithApps(host.close);
      await untilTrusted(host.app);
      const cache = (name = 'item') => host.app.get(CacheRegistry).get(name);
      const transactions = host.app.get(Transactions);
      return {
        ...host,
        cache,
        transactions,
        gate: host.app.get(Gate),
        leases: shop.redisKey('lease', '*', '*'),
        get: (path, headers) => host.http.get(path, headers),
        async value(name, key, options) {
          const answer = await cache(name).get(key, options);
          return answer.kind === 'found' ? cache(name).decode(answer) : undefined;
        },
        write: (id, label, name = 'item') =>
          transactions.run((tx) => writeItem(tx, id, label, name)),
      };
    },

    /** The name in Redis of a key's `entry`, `absent` marker or `lease`. */
    redisKey: (space, cache, key) => `shop${tests}:v3:${space}:{${cache}:${key}}`,
    outboxIsEmpty: async () =>
      (await shop.database.query('SELECT 1 FROM breakwater_outbox')).length === 0,
  };

  beforeAll(async () => {
    [shop.database, shop.redis] = await Promise.all([freshDatabase(), freshRedis()]);
    await shop.database.query(
      `CREATE TABLE items (id VARCHAR(50) PRIMARY KEY, label VARCHAR(100))
       CHARSET=${charset} COLLATE=${charset}_general_ci`,
    );
    shop.dataSource = await connect(shop.database.url, {
      charset: 'utf8mb4',
      entities: [Item],
      migrations: MIGRATIONS,
      ...dataSourceOptions,
    });
    await shop.dataSource.queryResultCache?.synchronize();
    await shop.dataSource.runMigrations();
  });

  afterEach(async () => {
    await stopApps();
    for (const table of ['items', 'breakwater_outbox']) {
      await shop.database.query(`DELETE FROM ${table}`);
    }
    shop.log.length = 0;
    tests++;
  });

  return shop;
}

export async function writeItem(tx, id, label, cache = 'item') {
  await tx.manager.query('REPLACE INTO items VALUES (?, ?)', [id, label]);
  tx.invalidate(cache, id);
}

/**
 * Takes every slot of the gate, and frees them once `count` reads wait for a query. Those reads then
 * share a batch, however slowly their requests arrived. Gives what `read` gives.
 */
export async function inOneBatch(app, count, read) {
  const { open, opened } = latch();
  const blockers = Promise.allSettled(range(4).map(() => app.gate.run(() => opened)));
  await waitFor(() => app.gate.stats().running === 4);
  const reading = read();
  // A read goes to the gate as soon as it has its lease. This asks on the app's own connection, so
  // the app has had every reply that came before this one.
  const leases = (redis) => redis.keys(app.leases);
  await waitFor(async () => (await app.app.get(RedisConnection).run(leases)).length >= count);
  await nextTurn();
  open();
  await blockers;
  return reading;
}
