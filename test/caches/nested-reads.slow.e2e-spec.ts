import { BreakwaterModule, installTriggers, watch } from '../../src/lib/index.js';
import { ADAPTERS } from '../support/host-app.js';
import { lostConnection } from '../support/host-database.js';
import { latch, range, waitFor } from '../support/index.js';
import { cachedGet, Item, useShop } from '../support/shop-app.js';

const shop = useShop();
const byKey = (loadOne) => async (ids) =>
  new Map(await Promise.all(ids.map(async (id) => [id, await loadOne(id)])));

/** A `page` holds the label of the `item` with its id. `around` may wrap that inner read. */
async function start({ around = (read) => read(), item = {}, page = {}, ...rest } = {}) {
  const pageOf = async (id) => ({ title: (await around(() => app.value('item', id)))?.label });
  const app = await shop.start({
    caches: { item, page: { load: byKey(pageOf), ...page } },
    routes: { one: { on: cachedGet(':id', 'page'), handle: pageOf } },
    ...rest,
  });
  return { ...app, title: async (id, options) => (await app.value('page', id, options)).title };
}

/** A miss of its route runs the handler, which makes the inner read. */
const startWithHandler = (options) => start({ ...options, byName: true });

beforeEach(() => shop.put(Object.fromEntries(range(8).map((id) => [id, 'old']))));

describe('the gate', () => {
  it('lets loads read another cache while they hold every slot', async () => {
    const mayRead = latch();
    const load = byKey(async (id) => {
      await mayRead.opened;
      return app.gate.run(() => app.value('item', id));
    });
    const outer = ['a', 'b', 'c', 'd'];
    const app = await shop.start({
      caches: { item: {}, ...Object.fromEntries(outer.map((name) => [name, { load }])) },
    });
    const reads = outer.map((name) => app.value(name, '1'));
    await waitFor(() => app.gate.stats().running === 4);
    // This reader holds the inner key's flight and lease, and waits for a slot.
    reads.push(app.value('item', '1'));
    await waitFor(() => app.gate.stats().waiting === 1);
    mayRead.open();

    expect((await Promise.all(reads)).map(({ label }) => label)).toEqual(Array(5).fill('old'));
    expect(app.gate.stats().refused).toBe(0);
  });

  it('keeps a slot taken while an inner query outlives the load that began it', async () => {
    const [began, mayEnd] = [latch(), latch()];
    const load = (ids) => {
      began.open();
      return mayEnd.opened.then(() => shop.load(ids));
    };
    const around = (read) => {
      void read();
      return began.opened;
    };
    const app = await start({ item: { load }, around });

    await app.title('1');

    expect(app.gate.stats().running).toBe(1);
    mayEnd.open();
    await waitFor(() => app.gate.stats().running === 0);
  });

  it('gives the inner reads of one load one query', async () => {
    const load = jest.fn(shop.load);
    const page = { load: byKey(async () => (await app.cache().getMany(range(8))).length) };
    const app = await start({ item: { load }, page });

    expect(await app.value('page', 'all')).toBe(8);
    expect(load.mock.calls.length).toBeLessThan(4);
  });
});

describe('the outer value', () => {
  it.each(ADAPTERS)('is outdated with the inner one, and only then, on %s', async (adapter) => {
    const [writer, other] = [
      await startWithHandler({ adapter }),
      await startWithHandler({ adapter }),
    ];
    for (const app of [writer, other]) for (const id of '12') await app.get(`/${id}`);

    await writer.write('1', 'new');

    expect((await writer.get('/1')).json().title).toBe('new');
    expect(writer.cache('page').whyMissed('1')).toEqual({ reason: 'changed', tag: 'item:1' });
    expect(await other.title('1', { consistency: 'strong' })).toBe('new');
    expect((await other.get('/2')).detail).toBe('local');
  });

  it('is outdated by a row that was absent, and through a serializer', async () => {
    const page = {
      load: byKey((id) => ({ id })),
      serialize: ({ id }) => app.value('item', id).then((row) => ({ title: row?.label })),
    };
    const app = await start({ page });
    expect(await app.title('9')).toBeUndefined();

    await app.write('9', 'new');

    expect(await app.title('9')).toBe('new');
  });

  it('is not kept if the inner row changed while it was loading', async () => {
    let write = () => app.write('1', 'new');
    const around = async (read) => {
      const row = await read();
      await write();
      write = () => undefined;
      return row;
    };
    const app = await start({ around });

    expect([await app.title('1'), await app.title('1')]).toEqual(['old', 'new']);
  });

  it('holds a write that a plain read of the inner cache may still lack', async () => {
    // The write stays in the outbox, and nothing in Redis tells the reader of it.
    const root = { secondDeleteDelayMs: 15_000, disable: ['hotKeys', 'invalidation'] };
    const [writer, reader] = [await start({ root }), await start({ root })];
    await reader.cache().get('1');
    await writer.write('1', 'new');
    expect((await reader.value('item', '1')).label).toBe('old');

    expect(await reader.title('1')).toBe('new');
  });

  it('is marked and not stored if the inner one is marked', async () => {
    const load = jest.fn(shop.load);
    const app = await startWithHandler({
      item: { load, ttlMs: 50, ttlJitterMs: 0 },
      page: { strategy: 'mutex' },
    });
    await app.title('1');
    const entry = shop.redisKey('entry', 'page', '1');
    const stored = await shop.redis.client.get(entry);
    load.mockImplementation(lostConnection);

    const reply = await waitFor(async () => {
      const one = await app.get('/1');
      return one.detail === 'stale' && one;
    });

    expect(reply.headers['cache-status']).toMatch(/reason=origin-failed/);
    expect(reply.json().title).toBe('old');
    await waitFor(
      async () => !(await shop.redis.client.exists(shop.redisKey('lease', 'page', '1'))),
    );
    expect(await shop.redis.client.get(entry)).toBe(stored);
  });

  it('is served uncached if its load caught the error of an inner read', async () => {
    const load = jest.fn(shop.load).mockRejectedValueOnce(new Error('Ours'));
    const around = (read) => read().catch(() => ({ label: 'unknown' }));
    const app = await start({ item: { load }, around });

    expect([await app.title('1'), await app.title('1')]).toEqual(['unknown', 'old']);
  });

  it('is never replaced by an inner value that could not be cached', async () => {
    const app = await startWithHandler({
      item: { load: byKey(() => Buffer.from('inner secret')) },
    });

    const reply = await app.get('/1');

    expect(reply.status).toBe(500);
    expect(shop.logged(/"item" is not cached, because it is a file/)).not.toEqual([]);
  });
});

describe('a cache that reads itself', () => {
  const startWith = async (neighbours) => {
    const load = jest.fn(
      byKey(async (id) => (await app.cache().getMany(neighbours(Number(id)).map(String))).length),
    );
    const app = await shop.start({ caches: { item: { load } } });
    return { app, load };
  };

  it('loads a chain, even with all of its keys in one batch', async () => {
    const { app } = await startWith((id) => (id > 0 ? [id - 1] : []));

    const answers = await app.cache().getMany(range(5));

    expect(answers.map(({ body }) => body)).toEqual(['0', '1', '1', '1', '1']);
  });

  it('ends a ring with an error that says so, after a bounded number of loads', async () => {
    const { app, load } = await startWith((id) => [(id + 1) % 3, (id + 2) % 3]);

    await expect(app.cache().get('0')).rejects.toThrow(/Is there a ring/);
    await waitFor(() => app.gate.stats().running === 0);
    expect(load.mock.calls.length).toBeLessThan(100);
    expect(app.gate.stats().breaker).toBe('closed');
  });
});

// The last test of the file, since it leaves triggers behind.
it('shows its own write at once, to a value that has its table only from an inner read', async () => {
  const items = watch(Item, { by: ['id'] });
  await installTriggers(shop.dataSource, [items]);
  const app = await start({
    imports: [BreakwaterModule.forFeature([items])],
    item: { dependsOn: (id) => [items.where({ id })] },
  });
  await app.title('1');

  await shop.dataSource.manager.update(Item, '1', { label: 'new' });

  expect(await app.title('1')).toBe('new');
});
