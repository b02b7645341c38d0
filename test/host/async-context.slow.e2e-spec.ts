import { AsyncLocalStorage } from 'node:async_hooks';
import { UseInterceptors } from '@nestjs/common';
import { ADAPTERS } from '../support/host-app.js';
import { latch, range, waitFor } from '../support/index.js';
import { cachedGet, Item, useShop } from '../support/shop-app.js';

const shop = useShop();

it("runs the loader and the serializer of its rows in nobody's context", async () => {
  const caller = new AsyncLocalStorage();
  await shop.put({ 1: 'a' });
  const load = async (ids) => new Map(ids.map((id) => [id, { loader: caller.getStore() }]));
  const serialize = (value) => ({ ...value, serializer: caller.getStore() });
  const app = await shop.start({ caches: { item: { load, serialize } } });

  expect(await caller.run('me', () => app.value('item', '1'))).toEqual({});
});

it.each([
  ['takes any row', (id) => shop.find(`north.${id}`)],
  ['throws', () => Promise.reject(new Error('No tenant'))],
])(
  'gives each tenant its own row, although without a tenant the loader %s',
  async (_, otherwise) => {
    const tenant = new AsyncLocalStorage();
    await shop.put({ 'north.1': 'north', 'south.1': 'south' });
    const find = (id) =>
      tenant.getStore() ? shop.find(`${String(tenant.getStore())}.${id}`) : otherwise(id);
    const load = async ([id]) => new Map([[id, await find(id)]]);
    const root = { tenant: () => tenant.getStore() };
    const app = await shop.start({ root, caches: { item: { load } } });
    const visit = (name) => tenant.run(name, () => app.cache().get('1'));

    for (const source of ['origin', 'local']) {
      const answers = await Promise.all(['north', 'south'].map(visit));
      expect(answers.map((one) => [JSON.parse(one.body).label, one.source])).toEqual([
        ['north', source],
        ['south', source],
      ]);
    }
  },
);

it("lets a tenant's readers share the load that shows that the loader needs its tenant", async () => {
  const tenant = new AsyncLocalStorage();
  await shop.put({ 'north.1': 'north' });
  const load = jest.fn(
    async ([id]) => new Map([[id, await shop.find(`${String(tenant.getStore())}.${id}`)]]),
  );
  const root = { tenant: () => tenant.getStore() };
  const app = await shop.start({ root, caches: { item: { load } } });

  const values = await tenant.run('north', () =>
    Promise.all(range(20).map(() => app.value('item', '1'))),
  );

  expect(values.map(({ label }) => label)).toEqual(Array(20).fill('north'));
  expect(load).toHaveBeenCalledTimes(2);
});

describe.each(ADAPTERS)('a transaction in async context, on %s', (adapter) => {
  const manager = new AsyncLocalStorage();
  const find = (id) => shop.find(id, manager.getStore());
  const load = (ids) => shop.load(ids, manager.getStore());

  /** A request with the header `draft` runs in a transaction that does `first`, and is rolled back. */
  async function start(first, handle = find) {
    const inTransaction = {
      async intercept(context, next) {
        if (!context.getArgByIndex(0).headers.draft) return next.handle();
        const runner = shop.dataSource.createQueryRunner();
        await runner.startTransaction();
        try {
          await first(runner.manager);
          return [await manager.run(runner.manager, () => next.handle().toPromise())];
        } finally {
          await runner.rollbackTransaction();
          await runner.release();
        }
      },
    };
    await shop.put({ 1: 'committed' });
    const on = [...cachedGet(':id', 'item'), UseInterceptors(inTransaction)];
    // Without this, the handler's read of its context would be enough to keep its value out.
    const root = { harmlessContexts: [manager] };
    return shop.start({
      adapter,
      byName: true,
      root,
      caches: { item: { load } },
      routes: { one: { on, handle } },
    });
  }
  const draft = (own) => own.update(Item, '1', { label: 'draft' });

  it('gives an uncommitted row to its own request, and not to one that joined it', async () => {
    const [hasRead, mayReturn] = [latch(), latch()];
    const app = await start(draft, async (id) => {
      const row = await find(id);
      hasRead.open();
      await mayReturn.opened;
      return row;
    });
    const own = app.get('/1', { draft: '1' });
    await hasRead.opened;
    const joiner = app.get('/1');
    await waitFor(() => app.cache().stats().flightsJoined === 1);
    mayReturn.open();

    expect((await own).json().label).toBe('draft');
    expect((await joiner).json().label).toBe('committed');
    expect((await app.get('/1')).json().label).toBe('committed');
    expect(shop.logged(/"item" is not cached.*caller's transaction/)).toHaveLength(1);
  });

  it('does not remember that a row was deleted in a transaction', async () => {
    const app = await start((own) => own.delete(Item, '1'));

    expect((await app.get('/1', { draft: '1' })).status).toBe(404);
    expect((await app.get('/1')).status).toBe(200);
  });

  it('does not store a row from an old snapshot', async () => {
    const app = await start(async (own) => {
      await shop.find('1', own);
      await app.write('1', 'newer');
    });

    expect((await app.get('/1', { draft: '1' })).json().label).toBe('committed');
    expect((await app.get('/1')).json().label).toBe('newer');
  });

  it('stores what a handler read in a transaction that it opened itself', async () => {
    const app = await start(draft, (id) =>
      shop.dataSource.transaction((own) => shop.find(id, own)),
    );
    await app.get('/1');

    expect((await app.get('/1')).detail).toBe('local');
  });

  it('gives committed rows to code that reads the cache inside a transaction', async () => {
    const app = await start(draft);
    const seen = await shop.dataSource.transaction(async (own) => {
      await draft(own);
      return manager.run(own, () => app.value('item', '1'));
    });

    expect(seen.label).toBe('committed');
  });
});
