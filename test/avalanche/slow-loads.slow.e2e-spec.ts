import { ADAPTERS } from '../support/host-app.js';
import { latch, range, waitFor } from '../support/index.js';
import { cachedGet, useShop } from '../support/shop-app.js';

const shop = useShop();

/** A loader that reads its rows, and returns them when the test says so. */
function heldLoader() {
  const [hasRead, { open, opened }] = [latch(), latch()];
  const load = jest.fn(async (ids) => {
    const rows = await shop.load(ids);
    hasRead.open();
    await opened;
    return rows;
  });
  return { load, hasRead: hasRead.opened, finish: open, loads: () => load.mock.calls.length };
}

const codeOf = (reading) =>
  reading.then(
    ({ source }) => source,
    ({ code }) => code,
  );

beforeEach(() => shop.put({ 1: 'old', 2: 'old' }));

it.each(ADAPTERS)("stores a handler's value that came after the 503, on %s", async (adapter) => {
  const { load, finish } = heldLoader();
  const handle = async (id) => (await load([id])).get(id);
  const app = await shop.start({
    adapter,
    byName: true,
    caches: { item: { timeoutMs: 100 } },
    routes: { one: { on: cachedGet(':id', 'item'), handle } },
  });
  expect((await app.get('/1')).status).toBe(503);
  await waitFor(() => load.mock.calls.length === 1);
  finish();

  await waitFor(() => app.cache().stats().local.entries === 1);
  expect((await app.get('/1')).detail).toBe('local');
  expect(app.gate.stats()).toMatchObject({ breaker: 'closed', failed: 0 });
});

it('waits for as long as timeoutMs, and keeps the lease from other instances', async () => {
  const { load, finish, loads } = heldLoader();
  const caches = { item: { load } };
  const [first, second] = [await shop.start({ caches }), await shop.start({ caches })];
  const reads = [first.cache().get('1')];
  await waitFor(() => loads() === 1);
  const lease = shop.redisKey('lease', 'item', '1');
  const firstEnd = Date.now() + (await shop.redis.client.pttl(lease));
  reads.push(second.cache().get('1'));

  await waitFor(() => Date.now() > firstEnd + 100);
  finish();

  expect(await Promise.all(reads)).toMatchObject([{ stored: true }, { source: 'redis' }]);
  expect(loads()).toBe(1);
});

it('counts the deadline from the arrival of the request, if it is told that time', async () => {
  const { load, finish } = heldLoader();
  const app = await shop.start({ caches: { item: { load, timeoutMs: 3000 } } });
  const patient = codeOf(app.cache().get('1'));

  const late = await codeOf(app.cache().get('2', { beganAt: performance.now() - 3000 }));
  finish();

  expect([late, await patient]).toEqual(['origin-failed', 'origin']);
});

it('does not keep the value of a slow load that a write overtook', async () => {
  const { load, hasRead, finish } = heldLoader();
  const app = await shop.start({ caches: { item: { load, timeoutMs: 100 } } });
  expect(await codeOf(app.cache().get('1'))).toBe('origin-failed');
  await hasRead;
  await app.write('1', 'new');
  finish();

  await waitFor(() => app.cache().stats().fillsRefused === 1);
  expect((await waitFor(() => app.value('item', '1'))).label).toBe('new');
  expect(shop.logged(/load of "item" took longer.*raise timeoutMs/)).toHaveLength(1);
});

it('holds the slots of loads that nobody waits for, and leaves one to other caches', async () => {
  const { load, finish, loads } = heldLoader();
  const app = await shop.start({ caches: { slow: { load, timeoutMs: 100 }, item: {} } });
  let id = 0;
  await waitFor(async () => {
    await codeOf(app.cache('slow').get(String(id++)));
    return app.gate.stats().refused > 0;
  });

  expect([loads(), app.gate.stats().running]).toEqual([3, 3]);
  expect(await codeOf(app.cache().get('1'))).toBe('origin');
  finish();
  await waitFor(() => app.gate.stats().running === 0);
});

it('does not fill the gate with repeats of one slow key', async () => {
  const { load, finish, loads } = heldLoader();
  const app = await shop.start({ caches: { item: { load, timeoutMs: 300 } } });
  const began = performance.now();
  for (const _ of range(4)) expect(await codeOf(app.cache().get('1'))).toBe('origin-failed');

  // The second load can be joined for a second, and the third for four.
  expect(loads()).toBeLessThanOrEqual(performance.now() - began < 4000 ? 3 : 4);
  expect(app.cache().stats().flightsJoined).toBeGreaterThan(0);
  finish();
});
