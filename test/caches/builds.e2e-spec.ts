import { Inject, Injectable } from '@nestjs/common';
import { DataSource, EntitySchema } from 'typeorm';
import { Cacheable, defineCache, keys, watch } from '../../src/lib/index.js';
import { bookStores, startBooksApp } from '../support/books-app.js';
import { stopApps } from '../support/host-app.js';
import { waitFor } from '../support/index.js';

const books = watch('books', { by: ['id'] });
const bookWith = (columns) =>
  new EntitySchema({ name: 'books', columns: { id: { type: 'int', primary: true }, ...columns } });
const STOCK = { stock: { type: 'int' } };

const everything = (db, id) => db.manager.findOneBy('books', { id });
const onlyId = (db, id) => db.manager.findOne('books', { where: { id }, select: { id: true } });

let stores;
let runs;
beforeEach(async () => {
  stores = await bookStores([books]);
  runs = 0;
});
afterEach(stopApps);

/** Every instance has a `Finder.find` with the same text. What it calls is a provider. */
async function start({ finder = everything, columns = STOCK, version, ...options } = {}) {
  @Injectable()
  class Finder {
    @Inject(DataSource) db;
    @Inject('QUERY') query;

    @Cacheable({ dependsOn: ([id]) => [books.where({ id })], version, timeoutMs: 20_000 })
    find(id) {
      runs++;
      return this.query(this.db, id);
    }
  }
  const useFactory = finder === everything ? () => everything : () => onlyId;
  const { app, settle } = await startBooksApp(stores, [books], {
    providers: [Finder, { provide: 'QUERY', useFactory }],
    entities: [bookWith(columns)],
    ...options,
  });
  await settle();
  return { settle, find: (id) => app.get(Finder).find(id) };
}

it('shares entries between the instances of one build', async () => {
  const [first, second] = [await start(), await start()];
  expect([await first.find(1), runs]).toEqual([await second.find(1), 1]);
  expect(runs).toBe(1);
});

it.each([
  ['changes code that the method calls', { finder: onlyId }, { id: 1 }],
  [
    'adds a column',
    { columns: { ...STOCK, secret: { type: 'varchar' } } },
    { id: 1, stock: 1, secret: 'secret' },
  ],
])('gives the new shape after a deploy that %s', async (_, deploy, shape) => {
  const [old, fresh] = [await start(), await start(deploy)];
  expect(await old.find(1)).toEqual({ id: 1, stock: 1 });
  expect(await fresh.find(1)).toEqual(shape);

  // Neither has replaced the other's entry in Redis.
  for (const restarted of [await start(), await start(deploy)]) await restarted.find(1);
  expect(runs).toBe(2);
});

it('keeps entries across deploys under an explicit version, but not across apps', async () => {
  await (await start({ version: 3 })).find(1);
  expect(await (await start({ version: 3, finder: onlyId })).find(1)).toEqual({ id: 1, stock: 1 });
  const otherApp = await start({ version: 3, finder: onlyId, appName: 'public' });
  expect(await otherApp.find(1)).toEqual({ id: 1 });
});

describe('two apps with a cache of the same name', () => {
  const spec = { name: 'book', key: keys.integer, inject: ['PROBE'], dependsOn: () => [] };
  const first = async (probe, sql, id) => (await probe.query(sql, [id]))[0];
  const admin = defineCache({
    ...spec,
    loadOne: (id, probe) => first(probe, 'SELECT stock, secret FROM books WHERE id = ?', id),
  });
  const open = defineCache({
    ...spec,
    loadOne: (id, probe) => first(probe, 'SELECT stock FROM books WHERE id = ?', id),
  });

  it("read their own values, and a write by one deletes the other's", async () => {
    const [a, b] = [await startBooksApp(stores, [admin]), await startBooksApp(stores, [open])];
    expect(await a.caches.get(admin, 1)).toEqual({ stock: 1, secret: 'secret' });
    expect(await b.caches.get(open, 1)).toEqual({ stock: 1 });
    const entries = async () => (await stores.redis.client.keys('*:entry:*')).length;
    expect(await entries()).toBe(2);

    await a.transactions.run(async (tx) => {
      await tx.query('UPDATE books SET stock = 5 WHERE id = 1');
      tx.invalidate(admin, 1);
    });
    await waitFor(async () => (await entries()) === 0);
    expect(await b.caches.get(open, 1)).toEqual({ stock: 5 });
  });

  it("do not ask each other's Bloom filter", async () => {
    const some = defineCache({ ...open.spec, listKeys: async (after) => (after ? [] : [1]) });
    const all = defineCache({ ...admin.spec, listKeys: async (after) => (after ? [] : [1, 2, 3]) });
    const a = await startBooksApp(stores, [some]);
    let unseen = 100;
    await waitFor(async () => (await a.caches.read(some, unseen++)).source === 'bloom');
    const b = await startBooksApp(stores, [all]);
    expect(await b.caches.get(all, 2)).toMatchObject({ stock: 1 });
  });

  it('read their own values from getOrLoad', async () => {
    const [a, b] = [await startBooksApp(stores, []), await startBooksApp(stores, [])];
    const oneOff = { name: 'motto', dependsOn: () => [] };
    await a.caches.getOrLoad(oneOff, async () => 'for admins');
    expect(await b.caches.getOrLoad(oneOff, async () => 'for all')).toBe('for all');
  });
});
