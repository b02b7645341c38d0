// One small app, built with Breakwater's default options, or without Breakwater.
import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { Controller, Get, Module, Param } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { DataSource } from 'typeorm';
import {
  BreakwaterModule,
  Cacheable,
  Cached,
  CacheService,
  defineCache,
  keys,
  watch,
} from '../../../src/lib/index.js';
import { atEndOfFile, HttpClient } from '../../support/index.js';

/** The default of both drivers. */
export const POOL_SIZE = 10;
export const watchedWith = (label) => [
  watch('item', { by: ['id', 'shelf', label] }),
  watch('event', { by: ['id'] }),
];
const [items, events] = watchedWith('label');

/** A key says which rows to read, and how long another service then takes to answer. */
export const keyOf = ({ by, value }, waitMs = 0) => `${by}-${value}-${waitMs}`;

function dependsOn(key) {
  const [by, value] = key.split('-');
  return [items.where({ [by]: Number(value) })];
}

/** Without `redis`, the app has no Breakwater. */
export async function startShop(type, url, redis) {
  const dataSource = await new DataSource({ type, url }).initialize();
  atEndOfFile(() => dataSource.destroy());
  const transaction = new AsyncLocalStorage();
  const counts = { loads: 0 };

  async function find(key, manager = dataSource) {
    const [by, value, waitMs] = key.split('-');
    counts.loads++;
    const rows = await manager.query(`SELECT * FROM item WHERE ${by} = ${value}`);
    if (waitMs > 0) await sleep(Number(waitMs));
    return rows;
  }

  async function findAll(some) {
    const byId = some.filter((key) => key.startsWith('id-'));
    const others = some.filter((key) => !key.startsWith('id-'));
    const ids = byId.map((key) => Number(key.split('-')[1]));
    counts.loads++;
    const rows = await dataSource.query(`SELECT * FROM item WHERE id IN (${[0, ...ids].join()})`);
    const found = byId.map((key, index) => [key, rows.filter(({ id }) => id === ids[index])]);
    for (const key of others) found.push([key, await find(key)]);
    // The others are absent.
    return new Map(found.filter(([, list]) => list.length > 0));
  }

  const one = defineCache({ name: 'one', key: keys.text, loadOne: (key) => find(key), dependsOn });
  const batch = defineCache({ name: 'batch', key: keys.text, load: findAll, dependsOn });
  const load = async (some) =>
    new Map(await Promise.all(some.map(async (key) => [key, await find(key)])));
  const ifCached = (decorator) => (redis ? decorator : () => undefined);
  const cacheable = () => ifCached(Cacheable({ dependsOn: ([key]) => dependsOn(key) }));

  @Controller()
  class Shop {
    @cacheable()
    async method(key) {
      return find(key, transaction.getStore());
    }

    @cacheable()
    async nested(key) {
      return this.method(key);
    }

    async getOrLoad(key) {
      const loadIt = () => find(key, transaction.getStore());
      const oneOff = { name: 'one-off', key, dependsOn: (_rows) => dependsOn(key) };
      return redis ? caches.getOrLoad(oneOff, loadIt) : loadIt();
    }

    async loadOne(key) {
      return redis ? caches.get(one, key) : find(key);
    }

    async batch(key) {
      return (redis ? await caches.get(batch, key) : (await findAll([key])).get(key)) ?? [];
    }

    @Get('handlerRoute/:key')
    @ifCached(Cached('named', { key: 'key' }))
    handlerRoute(@Param('key') key) {
      return find(key);
    }

    @Get('sharedRoute/:key')
    @ifCached(Cached('named', { key: 'key', sameAsLoader: true }))
    sharedRoute(@Param('key') key) {
      return find(key);
    }

    @Get('loaderRoute/:key')
    @ifCached(Cached(one, { key: 'key' }))
    loaderRoute(@Param('key') key) {
      return find(key);
    }

    @Get(':way/:key')
    call(@Param('way') way, @Param('key') key) {
      return this[way](key);
    }
  }

  const imports = redis && [
    BreakwaterModule.forRoot({
      dataSource,
      redis: { url: redis.url },
      keyPrefix: 'shop',
      harmlessContexts: [transaction],
    }),
    BreakwaterModule.forFeature([items, events, one, batch]),
    BreakwaterModule.forFeature({ name: 'named', useFactory: () => ({ load, dependsOn }) }),
  ];
  @Module({ imports, controllers: [Shop] })
  class ShopModule {}

  const options = { logger: false, abortOnError: false, forceCloseConnections: true };
  const app = await NestFactory.create(ShopModule, new FastifyAdapter(), options);
  atEndOfFile(() => app.close());
  await app.listen(0, '127.0.0.1');
  const caches = redis && app.get(CacheService);
  const http = new HttpClient(await app.getUrl(), { timeoutMs: 60_000 });
  atEndOfFile(() => http.close());

  return {
    dataSource,
    transaction,
    counts,
    /** A GET is a bounded read. A call outside a request is a strong one. */
    async read(way, key, isStrong) {
      if (isStrong && !way.endsWith('Route')) return app.get(Shop)[way](key);
      const reply = await http.get(
        `/${way}/${key}`,
        isStrong ? { 'cache-control': 'no-cache' } : {},
      );
      if (reply.status !== 200) throw new Error(`${reply.status} ${reply.text}`);
      return reply.json();
    },
  };
}
