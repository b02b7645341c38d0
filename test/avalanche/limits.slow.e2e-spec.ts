import { AsyncLocalStorage } from 'node:async_hooks';
import { Injectable, NotFoundException } from '@nestjs/common';
import { Cacheable, CacheRegistry, defineCache, Gate, keys, watch } from '../../src/lib/index.js';
import { Book, bookStores, startBooksApp } from '../support/books-app.js';
import { stopApps } from '../support/host-app.js';
import { latch, range, waitFor } from '../support/index.js';

const books = watch(Book, { by: ['id'] });
const STOCK = 'SELECT stock FROM books WHERE id = ?';
const LOCK_WAIT = 'SELECT CAST(@@innodb_lock_wait_timeout AS CHAR) AS seconds';
const byId = (id) => [books.where({ id: Number(id) })];
const codeOf = (call) =>
  call.then(
    () => 'answered',
    ({ code }) => code,
  );
/** Longer than any deadline that the service sets. */
const aSecondHasPassed = (since) => performance.now() - since > 1100;

let stores;
beforeAll(async () => (stores = await bookStores([books])));
afterEach(async () => {
  await stopApps();
  await stores.redis.client.flushall();
});

/** Each load runs its query, and then waits for `step`, as if for another service. */
async function start(options = {}, tuning = {}, ofLoader = (_load) => ({})) {
  const loads = { begun: 0, step: async () => undefined };
  const load = async (id, manager = host.dataSource) => {
    const turn = ++loads.begun;
    const [row] = await manager.query(STOCK, [id]);
    await loads.step(turn);
    return row?.stock ?? 0;
  };

  @Injectable()
  class Shop {
    @Cacheable({ dependsOn: ([id]) => byId(id), ...tuning })
    stock(id) {
      return load(id);
    }
  }
  const stocks = defineCache({
    name: 'stock',
    key: keys.text,
    loadOne: (id) => load(id),
    dependsOn: byId,
    ...ofLoader(load),
  });
  const host = await startBooksApp(stores, [books, stocks], { providers: [Shop], ...options });
  await host.settle();
  const shop = host.app.get(Shop);
  const ways = {
    method: (id) => shop.stock(id),
    getOrLoad: (id) =>
      host.caches.getOrLoad({ name: 'once', key: id, dependsOn: () => byId(id) }, () => load(id)),
    defineCache: (id) => host.caches.get(stocks, id),
  };
  const stats = () =>
    host.app
      .get(CacheRegistry)
      .all()
      .find(({ name }) => name.includes('Shop'))
      .stats();
  return { ...host, ...ways, shop, loads, load, stats, gate: host.app.get(Gate) };
}

/** Only such a cache is audited. */
const inBatches = (load) => ({
  loadOne: undefined,
  load: async ([id]) => new Map([[id, await load(id)]]),
});

function hold(loads) {
  const { open, opened } = latch();
  loads.step = () => opened;
  return open;
}

describe('by default', () => {
  it.each(['method', 'getOrLoad', 'defineCache'])(
    'answers thousands of cold keys at once, however slow they are, through %s',
    async (way) => {
      const app = await start();
      const finish = hold(app.loads);
      const began = performance.now();
      const calls = Promise.all(range(2500).map((id) => codeOf(app[way](id))));

      await waitFor(() => app.loads.begun > 0 && aSecondHasPassed(began));
      finish();

      expect(new Set(await calls)).toEqual(new Set(['answered']));
    },
  );

  it('runs any number of methods at once, and loaders only in their slots', async () => {
    const app = await start();
    const finish = hold(app.loads);
    const calls = range(50).flatMap((id) => [app.method(id), app.defineCache(id)]);

    await waitFor(() => app.gate.stats().waiting === 47);
    await waitFor(() => app.loads.begun === 53);
    expect(app.gate.stats().running).toBe(53);
    finish();
    await Promise.all(calls);
  });

  it('answers the callers of a slow method from one load, though its row is written meanwhile', async () => {
    const app = await start();
    await app.method('1');
    await app.dataSource.query('UPDATE books SET stock = 2 WHERE id = 1');
    await app.settle();
    const finish = hold(app.loads);
    const early = range(5).map(() => app.method('1'));
    await waitFor(() => app.stats().flightsJoined === 4 && app.loads.begun === 2);

    await app.dataSource.query('UPDATE books SET stock = 3 WHERE id = 1');
    await app.settle();
    const late = app.method('1');
    // It does not first wait for a load that it knows to be too old.
    await waitFor(() => app.loads.begun === 3);
    finish();

    expect(await late).toBe(3);
    expect(app.loads.begun).toBe(3);
    expect((await Promise.all(early)).every((stock) => stock >= 2)).toBe(true);
  });

  it('does not make callers wait for each other if the value was not cacheable last time', async () => {
    const user = new AsyncLocalStorage();
    const app = await start();
    app.loads.step = async () => user.getStore();
    await user.run('ann', () => app.method('1'));
    const finish = hold(app.loads);

    const calls = range(3).map(() => app.method('1'));
    await waitFor(() => app.loads.begun === 4);
    finish();

    await Promise.all(calls);
    expect(app.stats()).toMatchObject({ flightsJoined: 0, leaseWaits: 0 });
  });

  it('does not make a transaction wait for a load that waits for its connection', async () => {
    const app = await start();
    const [allOpen, otherWaits] = [latch(), latch()];
    let open = 0;
    const stockIn = (manager) =>
      app.caches.getOrLoad({ name: 'stock-in', dependsOn: () => byId(2), version: 1 }, () =>
        app.load('2', manager),
      );
    const transactions = range(10).map(() =>
      app.dataSource.transaction(async (manager) => {
        if (++open === 10) allOpen.open();
        await otherWaits.opened;
        return stockIn(manager);
      }),
    );
    await allOpen.opened;
    const other = stockIn(app.dataSource);
    await waitFor(() => app.loads.begun === 1);
    otherWaits.open();

    expect(await Promise.all([other, ...transactions])).toEqual(Array(11).fill(1));
    expect(app.app.get(CacheRegistry).get('stock-in').stats().flightsJoined).toBe(0);
  });

  it("answers callers whose first caller's load never ends", async () => {
    const app = await start();
    const never = latch();
    app.loads.step = async (turn) => turn === 1 && never.opened;
    const first = app.method('2');
    await waitFor(() => app.loads.begun === 1);

    expect(await Promise.all(range(3).map(() => app.method('2')))).toEqual([1, 1, 1]);
    expect(app.loads.begun).toBe(2);
    never.open();
    await first;
  });

  it('shares a load of a key that many transactions are loading for themselves', async () => {
    const app = await start();
    const transaction = app.dataSource.createQueryRunner();
    await transaction.startTransaction();
    const finish = hold(app.loads);
    const calls = range(12).map(() => app.method('2'));
    await waitFor(() => app.loads.begun === 12);
    await transaction.commitTransaction();
    await transaction.release();

    calls.push(...range(5).map(() => app.method('2')));
    await waitFor(() => app.stats().flightsJoined >= 5);
    await app.settle();
    finish();
    await Promise.all(calls);

    expect(app.loads.begun).toBe(12);
  });

  it('answers reads that go through Gate.run and then miss a cache', async () => {
    const app = await start();
    let answered = 0;

    for (const id of range(10)) void app.gate.run(() => app.defineCache(id)).then(() => answered++);

    await waitFor(() => answered === 10);
  });

  it.each([
    ['an audit', { auditPerSecond: 50 }, inBatches],
    ['a refresh of a hot key', { disable: [] }, () => ({ ttlMs: 1000, ttlJitterMs: 0 })],
  ])('shuts down during %s that never ends', async (_, options, ofLoader) => {
    const app = await start(options, {}, ofLoader);
    for (let reads = 0; reads < 200; reads++) await app.defineCache('2');
    // A load that has already begun may be the one that is held.
    const { open: finish, opened } = latch();
    app.loads.step = jest.fn(() => opened);
    await waitFor(() => app.loads.step.mock.calls.length > 0);
    let isStopped = false;

    void stopApps().then(() => (isStopped = true));

    await waitFor(() => isStopped).finally(finish);
  });

  it('lets Transactions.run use the whole pool, and wait for a lock as the app would', async () => {
    const app = await start();
    const { open, opened } = latch();
    let running = 0;
    const waits = range(10).map(() =>
      app.transactions.run(async ({ manager }) => {
        running++;
        await opened;
        return manager.query(LOCK_WAIT);
      }),
    );
    await waitFor(() => running === 10);
    open();

    expect(await Promise.all(waits)).toEqual(
      Array(10).fill(await stores.database.query(LOCK_WAIT)),
    );
  });

  it('calls through, without waiting for a heartbeat, while the outbox is locked', async () => {
    const app = await start();
    const locker = app.dataSource.createQueryRunner();
    await locker.query('LOCK TABLES breakwater_outbox WRITE');
    try {
      await waitFor(() => app.heartbeat.state.mysql === 'down');
      const { queries } = app.gate.stats();

      expect(await app.method('2')).toBe(1);
      expect(app.gate.stats().queries).toBe(queries + 1);
    } finally {
      await locker.query('UNLOCK TABLES');
      await locker.release();
    }
  });

  it("does not count a method's own 404 as a failed read", async () => {
    const app = await start();
    app.loads.step = () => Promise.reject(new NotFoundException());

    await expect(app.method('9')).rejects.toThrow(NotFoundException);

    expect(app.stats().reads).toMatchObject({ origin: 1, failed: 0 });
  });
});

describe('with limits in forRoot', () => {
  it.each(['method', 'getOrLoad', 'defineCache'])('ends a slow read through %s', async (way) => {
    const app = await start({ timeoutMs: 100 });
    const finish = hold(app.loads);

    expect(await codeOf(app[way]('2'))).toBe('origin-failed');
    finish();
  });

  it("lets a cache's own timeoutMs win", async () => {
    const app = await start({ timeoutMs: 100 }, { timeoutMs: 20_000 });
    const finish = hold(app.loads);
    const patient = codeOf(app.method('2'));

    expect(await codeOf(app.defineCache('2'))).toBe('origin-failed');
    finish();
    expect(await patient).toBe('answered');
  });

  it('ends a transaction that runs too long', async () => {
    const app = await start({ transactionTimeoutMs: 500 });

    expect(await codeOf(app.transactions.run(() => latch().opened))).toBe('database-unavailable');
  });

  it('gives methods slots too, for which they wait if there is no deadline', async () => {
    const app = await start({ originMaxConcurrency: 3 });
    const finish = hold(app.loads);
    const calls = Promise.all(range(10).map((id) => codeOf(app.method(id))));

    await waitFor(() => app.gate.stats().waiting === 8);
    expect(app.loads.begun).toBe(2);
    finish();

    expect(new Set(await calls)).toEqual(new Set(['answered']));
  });
});
