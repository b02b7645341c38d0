import { MoreThan } from 'typeorm';
import { Heartbeat, invalidateEverything, keys, RedisConnection } from '../../src/lib/index.js';
import { eventually, freshProxy, range, STRONG_READ, waitFor } from '../support/index.js';
import { Item, useShop } from '../support/shop-app.js';

// TypeORM's own cache is on for every query of this file.
const shop = useShop({ cache: { alwaysEnabled: true, duration: 600_000 } });

afterEach(() => shop.dataSource.queryResultCache.clear());

describe('two versions of a cache during a deploy', () => {
  const next = { version: 2, serialize: ({ label }) => ({ name: label }) };

  it("never read each other's entries, and both see a write from either", async () => {
    await shop.put({ 1: 'first' });
    const [old, fresh] = [await shop.start(), await shop.start({ caches: { item: next } })];
    const expectBothToShow = async (label) => {
      expect(await old.value('item', '1', STRONG_READ)).toEqual({ id: '1', label });
      expect(await fresh.value('item', '1', STRONG_READ)).toEqual({ name: label });
    };

    await expectBothToShow('first');
    await old.write('1', 'second');
    await expectBothToShow('second');
    await fresh.write('1', 'third');
    await expectBothToShow('third');
  });

  it("do not believe each other's absent markers", async () => {
    await shop.put({ 1: 'a' });
    const old = await shop.start({ caches: { item: { load: async () => new Map() } } });
    const fresh = await shop.start({ caches: { item: next } });

    expect(await old.cache().get('1')).toMatchObject({ kind: 'absent', stored: true });
    expect(await fresh.value('item', '1')).toEqual({ name: 'a' });
  });
});

describe("TypeORM's own query cache", () => {
  it('answers no load, gains no rows from loads, and still answers the app', async () => {
    await shop.put({ 1: 'first', 2: 'first' });
    const app = await shop.start();
    await shop.find('2');
    await shop.put({ 2: 'unseen' });

    for (const label of ['second', 'third', 'fourth']) {
      await app.write('1', label);
      expect((await app.value('item', '1')).label).toBe(label);
    }
    expect((await shop.find('2')).label).toBe('first');
    expect(await shop.database.query('SELECT 1 FROM `query-result-cache`')).toHaveLength(1);
  });

  it('hides no key from the scan that builds the Bloom filter', async () => {
    await shop.put({ 1: 'a' });
    const app = await startWithFilter();
    await app.write('2', 'a');
    await waitFor(shop.outboxIsEmpty);
    await app.cache().get('1', STRONG_READ);

    await eventually(async () =>
      expect(await app.cache().filter.rebuild()).toEqual({ kind: 'built', keys: 2 }),
    );
    expect((await app.cache().get('2')).kind).toBe('found');
  });
});

async function startWithFilter(highestKey) {
  const listKeys = async (after = '', take) => {
    const options = { where: { id: MoreThan(after) }, order: { id: 'ASC' }, take };
    return (await shop.dataSource.manager.find(Item, options)).map(({ id }) => id);
  };
  const app = await shop.start({ caches: { item: { key: keys.bigint, listKeys, highestKey } } });
  await waitFor(() => app.cache().stats().filter.status);
  return app;
}

it('does not rebuild the filter for each row whose id is far above the last', async () => {
  const snowflake = (second) => String(1_900_000_000_000_000_000n + (BigInt(second) << 32n));
  await shop.put(Object.fromEntries(range(50).map((second) => [snowflake(second), 'a'])));
  const highest = jest.fn(
    async () => (await shop.database.query('SELECT MAX(id) AS id FROM items'))[0].id,
  );
  const app = await startWithFilter(highest);

  await app.write(snowflake(100), 'recorded');
  await shop.put({ [snowflake(200)]: 'unrecorded' });
  // The filter is checked twice for each look at the highest key.
  highest.mockClear();
  await waitFor(() => highest.mock.calls.length >= 3);

  expect(await app.cache().getMany([100, 200, 300].map(snowflake))).toMatchObject([
    { kind: 'found' },
    { kind: 'found' },
    { kind: 'absent' },
  ]);
  expect(app.cache().stats().filter.builds).toBe(1);
});

describe('whyMissed', () => {
  beforeEach(() => shop.put({ 1: 'a' }));

  /** Reads until the key has been loaded once more. */
  async function nextMiss(app) {
    await waitFor(async () => (await app.cache().get('1')).source === 'origin');
    return app.cache().whyMissed('1');
  }

  it('knows nothing of an unread key, then that it was not stored, then of its write', async () => {
    const app = await shop.start();
    expect(app.cache().whyMissed('1')).toBeUndefined();
    expect(await nextMiss(app)).toEqual({ reason: 'not-stored' });

    await app.write('1', 'b');

    expect(await nextMiss(app)).toEqual({ reason: 'changed', tag: 'item:1' });
  });

  it('names an entry that has expired', async () => {
    const app = await shop.start({ caches: { item: { strategy: 'mutex', ttlMs: 50 } } });
    await nextMiss(app);

    expect(await nextMiss(app)).toEqual({ reason: 'expired' });
  });

  it('names a new epoch', async () => {
    const app = await shop.start();
    await nextMiss(app);

    await invalidateEverything(shop.dataSource);

    expect(await nextMiss(app)).toEqual({ reason: 'too-old-to-check' });
  });

  it('names a Redis that is away', async () => {
    const proxy = await freshProxy(shop.redis.url);
    const app = await shop.start({ root: { redis: { url: proxy.url, timeoutMs: 10_000 } } });
    await proxy.stop();
    await waitFor(() => app.app.get(RedisConnection).state !== 'up');

    expect(await nextMiss(app)).toEqual({ reason: 'redis-unreachable' });
  });

  it('names a heartbeat that fails', async () => {
    const app = await shop.start({ root: { stalenessBoundMs: 1000 } });
    await shop.database.query('RENAME TABLE breakwater_epoch TO hidden_epoch');
    try {
      await waitFor(() => !app.app.get(Heartbeat).state.trusted);

      expect(await nextMiss(app)).toEqual({ reason: 'no-trust' });
    } finally {
      await shop.database.query('RENAME TABLE hidden_epoch TO breakwater_epoch');
    }
  });
});
