import { Controller, Get, Param } from '@nestjs/common';
import {
  Cached,
  CacheRegistry,
  CacheService,
  defineCache,
  InjectCache,
  keys,
  watch,
} from '../../src/lib/index.js';
import { Book, bookStores, BY_GENRE, listOf, startBooksApp } from '../support/books-app.js';
import { stopApps } from '../support/host-app.js';
import { lostConnection } from '../support/host-database.js';
import { eventually, freshProxy, STRONG_READ, waitFor } from '../support/index.js';

const books = watch(Book, { by: ['id', 'genre'] });
const bookSpec = {
  consistency: 'bounded',
  name: 'book',
  key: keys.integer,
  inject: ['PROBE'],
  load: async (ids, probe) =>
    (await probe.query('SELECT id, stock, addedAt FROM books WHERE id IN (?)', [ids])).map(
      (row) => [row.id, row],
    ),
  dependsOn: (id) => [books.where({ id })],
  timeoutMs: 20_000,
};
const book = defineCache(bookSpec);
let stores;

beforeEach(async () => (stores = await bookStores([books])));
afterEach(stopApps);

const start = (caches, options) => startBooksApp(stores, [books, ...caches], options);
const constant = (name, value, more) =>
  defineCache({
    name,
    key: keys.integer,
    loadOne: async () => value(),
    dependsOn: () => [],
    ...more,
  });

it('loads many keys in one query, and gives each caller its own value, as JSON has it', async () => {
  const { caches, probe } = await start([book]);

  const [first, missing, second] = await caches.getMany(book, [1, 99, 2]);
  first.stock = 'changed by the caller';

  expect([missing, second.id, probe.queries]).toEqual([undefined, 2, 1]);
  expect(await caches.get(book, ' 001')).toEqual({
    id: 1,
    stock: 1,
    addedAt: expect.stringMatching(/^2020-/),
  });
});

it.each([
  ['its row', 'bloom', bookSpec.dependsOn],
  ['the whole table', 'origin', () => [books.all()]],
])(
  'finds a row that is created after its absence was cached, or after the filter was built, if it depends on %s',
  async (_, otherKey, dependsOn) => {
    const listKeys = async (after, limit, probe) =>
      (
        await probe.query('SELECT id FROM books WHERE id > ? ORDER BY id LIMIT ?', [
          after ?? 0,
          limit,
        ])
      ).map(({ id }) => id);
    const filtered = defineCache({ ...bookSpec, name: 'filtered', listKeys, dependsOn });
    const app = await start([book, filtered]);
    let unseen = 100;
    await waitFor(async () => (await app.caches.read(filtered, unseen++)).source === 'bloom');
    await waitFor(async () => (await app.caches.read(book, 50)).source === 'absent');

    await stores.database.query('INSERT INTO books (id) VALUES (50)');
    await app.settle();
    const { beats } = app.heartbeat.state;
    await waitFor(() => app.heartbeat.state.beats.completed > beats.completed + 3);

    for (const cache of [book, filtered])
      expect(await app.caches.get(cache, 50)).toMatchObject({ id: 50 });
    expect((await app.caches.read(filtered, 51)).source).toBe(otherKey);
  },
);

it('takes other options from `with`, and is still read and injected as the same cache', async () => {
  const bounded = book.with({ consistency: 'bounded' }).with({ consistency: undefined });
  class Reader {
    @InjectCache(book) cache;
  }
  const { app, caches } = await start([bounded], { providers: [Reader] });

  expect(await caches.get(book, 1)).toMatchObject({ id: 1 });
  expect(app.get(Reader).cache.stats()).toMatchObject({ reads: { origin: 1 }, strongReads: 0 });
});

it('does not serve a local copy that has expired since the request began', async () => {
  const brief = book.with({ ttlMs: 1000, ttlJitterMs: 0 });
  const app = await start([brief]);
  await app.warm(book, 1);
  const beganAt = performance.now();
  await waitFor(() => performance.now() > beganAt + 1000);

  expect((await app.caches.read(book, 1, { beganAt })).source).not.toBe('local');
});

it('asks the database for a key that the filter lacks, if dependsOn fails for it', async () => {
  const listKeys = async (after) => (after ? [] : [1]);
  const faulty = defineCache({
    ...bookSpec,
    listKeys,
    dependsOn: (_id, { id }) => [books.where({ id })],
  });
  const { app, caches } = await start([faulty]);
  await waitFor(() => app.get(CacheRegistry).get('book').stats().filter.status);

  expect(await caches.read(faulty, 99)).toMatchObject({ value: undefined, source: 'origin' });
});

it('gives a text key no unrelated row, if the loader returns more than it was asked for', async () => {
  const load = async () => Object.entries({ at: 'Austria', de: 'Germany' });
  const country = defineCache({ name: 'country', key: keys.text, load, dependsOn: () => [] });
  const { caches } = await start([country]);

  expect(await caches.getMany(country, ['DE', 'de', 'ø'])).toEqual([
    undefined,
    'Germany',
    undefined,
  ]);
});

it('keeps the parts of a key apart, and refuses a key that lacks one', async () => {
  const key = keys.object({ tenant: keys.text, id: keys.text });
  const echo = defineCache({
    name: 'echo',
    key,
    loadOne: async (given) => given,
    dependsOn: () => [],
  });
  const { caches } = await start([echo]);
  const tricky = [
    { tenant: 'a&id=b', id: 'c' },
    { tenant: 'a', id: 'b&id=c' },
    { tenant: '{日本} ', id: '%20+' },
  ];

  expect(await caches.getMany(echo, tricky)).toEqual(tricky);
  await expect(caches.get(echo, { id: '1' })).rejects.toMatchObject({ status: 400 });
});

it.each([
  [keys.integer, ' +007', 7],
  [keys.bigint, '018446744073709551615', '18446744073709551615'],
  [keys.uuid, '0A0B0C0D-0000-4000-8000-00000000000F ', '0a0b0c0d-0000-4000-8000-00000000000f'],
])('gives a key one spelling, and refuses what is none: %#', (type, text, parsed) => {
  expect(type.parse(text)).toBe(parsed);
  for (const bad of ['', '1.5', '1e3', 'abc'])
    expect(() => type.parse(bad)).toThrow(/A key must be/);
});

it('outdates a value that was made from another cache, when a row under that one changes', async () => {
  const ids = listOf('ids', BY_GENRE, (genre) => [books.where({ genre })]);
  const page = defineCache({
    name: 'page',
    key: keys.text,
    inject: [CacheService],
    loadOne: async (genre, caches) =>
      (await caches.getMany(book, await caches.get(ids, genre))).map(({ stock }) => stock),
    dependsOn: () => [],
    timeoutMs: 20_000,
  });
  const app = await start([book, ids, page]);
  await app.warm(page, 'crime', 'poetry');

  await stores.database.query('UPDATE books SET stock = 7 WHERE id = 3');

  expect(await app.ask(page, 'crime')).toEqual([[1, 7], 'miss']);
  expect(await app.ask(page, 'poetry')).toEqual([[1], 'hit']);
  expect(app.caches.whyMissed(page, 'crime')).toEqual({
    reason: 'changed',
    tag: expect.stringMatching(/^@books:#genre_name=/),
  });
});

it('takes a list of values as any of them, and no value, or very many, as every row', async () => {
  const conditions = {
    some: [1, 2],
    unknown: undefined,
    many: Array.from({ length: 2000 }, (_, n) => 100 + n),
  };
  const cache = listOf('conditions', 'SELECT ? AS id', (name) => [
    books.where({ id: conditions[name] }),
  ]);
  const app = await start([cache]);
  const outcomes = async () =>
    Promise.all(Object.keys(conditions).map(async (name) => (await app.ask(cache, name))[1]));

  await app.warm(cache, ...Object.keys(conditions));
  await stores.database.query('DELETE FROM books WHERE id = 3');
  expect(await outcomes()).toEqual(['hit', 'miss', 'miss']);
  await stores.database.query('DELETE FROM books WHERE id = 2');
  expect(await outcomes()).toEqual(['miss', 'miss', 'miss']);
});

it.each([
  ['a BigInt', () => ({ id: 1n }), {}, /BigInt/],
  ['a Map', () => ({ byId: new Map([[1, 2]]) }), {}, /cannot hold a Map/],
  [
    'a table that is not listed',
    () => 1,
    { dependsOn: () => [watch('reviews').all()] },
    /watch\(reviews\) is not listed/,
  ],
  [
    'a dependsOn that throws',
    () => 1,
    { dependsOn: (_key, value) => value.author.id },
    /Cannot read properties/,
  ],
])('serves a value uncached, with one log line, for %s', async (_, value, more, cause) => {
  const cache = constant('odd', value, more);
  const { caches, warnings } = await start([cache]);

  for (let count = 0; count < 3; count++)
    expect(await caches.read(cache, 1)).toEqual({
      value: value(),
      source: 'origin',
      isStale: false,
    });
  expect(warnings).toEqual([expect.stringMatching(cause)]);
  expect(caches.whyMissed(cache, 1)).toEqual({
    reason: 'not-cacheable',
    cause: expect.stringMatching(cause),
  });
});

it('gives an old value only to a caller that can be told, or has asked for it', async () => {
  const proxy = await freshProxy(stores.database.url);
  const app = await start([book], { url: proxy.url });
  await app.warm(book, 1);
  await proxy.stop();
  app.probe.query = lostConnection;

  expect(await app.caches.read(book, 1, STRONG_READ)).toMatchObject({
    value: { id: 1 },
    isStale: true,
  });
  await expect(app.caches.get(book, 1, STRONG_READ)).rejects.toMatchObject({ status: 503 });
  expect(await app.caches.get(book, 1, { ...STRONG_READ, allowStale: true })).toMatchObject({
    id: 1,
  });
});

it('switches off only the defences that it is told to', async () => {
  const cache = constant('remote', () => 1, { defences: { localCache: false } });
  const { caches } = await start([cache]);

  await eventually(async () => expect((await caches.read(cache, 1)).source).toBe('redis'));
  expect((await caches.read(cache, 1)).source).toBe('redis');
});

it('answers a route from its one loader, with every defence on', async () => {
  @Controller('books')
  class Books {
    @Get(':id')
    @Cached(book)
    find(@Param('id') _id) {
      throw new Error('The handler is no second loader');
    }
  }
  const { http } = await start([book], { controllers: [Books] });

  expect((await http.get('/books/1')).json()).toMatchObject({ id: 1 });
  expect((await http.get('/books/01')).detail).toBe('local');
  expect([(await http.get('/books/99')).status, (await http.get('/books/x')).status]).toEqual([
    404, 400,
  ]);
});

it('refuses a cache that is not listed', async () => {
  await expect((await start([])).caches.get(book, 1)).rejects.toThrow(
    /"book" is not listed in BreakwaterModule.forFeature/,
  );
});
