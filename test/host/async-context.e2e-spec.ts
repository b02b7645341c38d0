import { AsyncLocalStorage } from 'node:async_hooks';
import { UseInterceptors } from '@nestjs/common';
import { ADAPTERS } from '../support/host-app.js';
import { waitFor } from '../support/index.js';
import { cachedGet, inOneBatch, Item, latch, range, useShop } from '../support/shop-app.js';

const shop = useShop();

describe.each(ADAPTERS)('a tenant in async context, on %s', (adapter) => {
  const tenant = new AsyncLocalStorage<string>();
  const enterTenant = {
    intercept: (context, next) =>
      tenant.run(context.getArgByIndex(0).headers.tenant, () => next.handle()),
  };
  const key = ({ headers, params }) => `${headers.tenant}.${params.id}`;
  const visits = (ids) => ids.flatMap((id) => ['north', 'south'].map((name) => [name, id]));
  let handled;

  /** `rowOf` gives the row that the loader reads for a key. */
  async function start(rowOf, cache = {}) {
    await shop.put(Object.fromEntries(visits(range(40)).map(([n, id]) => [`${n}.${id}`, n])));
    handled = 0;
    const load = async (keys) => {
      const rows = await shop.load(keys.map(rowOf));
      return new Map(keys.map((one) => [one, rows.get(rowOf(one))]));
    };
    const handle = (id) => {
      handled++;
      return shop.find(`${tenant.getStore()}.${id}`);
    };
    const on = [...cachedGet(':id', 'item', { key }), UseInterceptors(enterTenant)];
    const app = await shop.start({
      adapter,
      caches: { item: { load, ...cache } },
      routes: { one: { on, handle } },
    });
    const visit = async ([name, id]) => {
      const reply = await app.get(`/${id}`, { tenant: name });
      return reply.status === 200 ? reply.json().label : reply.status;
    };
    const together = (all) => inOneBatch(app, all.length, () => Promise.all(all.map(visit)));
    return { ...app, visit, together };
  }

  const inContext = (fallback) => (one) =>
    `${tenant.getStore() ?? fallback()}.${one.split('.')[1]}`;
  const findsNothing = inContext(() => 'nobody');
  const findsNorth = inContext(() => 'north');
  const throws = inContext(() => {
    throw new Error('There is no tenant');
  });

  it.each([
    ['finds nothing', findsNothing, /loader of "item" and a route's handler/],
    ['falls back on one tenant', findsNorth, /loader of "item" and a route's handler/],
    ['throws', throws, /loader of "item" failed.*There is no tenant\n\s+at /s],
  ])('gives each tenant its rows if the loader %s without one', async (_, rowOf, warning) => {
    const app = await start(rowOf);
    const all = visits(range(15));
    const names = all.map(([name]) => name);

    expect(await app.together(all)).toEqual(names);
    expect(await Promise.all(all.map(app.visit))).toEqual(names);
    expect(shop.logged(warning)).toHaveLength(1);
  });

  it('does not believe a loader because it agreed on keys that do not exist', async () => {
    const app = await start(findsNothing);
    expect(new Set(await app.together(visits(range(10, 100))))).toEqual(new Set([404]));

    expect(await app.together(visits(['1']))).toEqual(['north', 'south']);
  });

  it('stops asking the handler once a loader that reads the key has agreed with it', async () => {
    const app = await start((one) => one);
    const all = visits(range(40));

    expect(await app.together(all)).toEqual(all.map(([name]) => name));
    expect(handled).toBe(10);
    expect(shop.log).toEqual([]);
  });

  it("lets no refresh put another tenant's row in an entry", async () => {
    const app = await start(findsNorth, { ttlMs: 100, ttlJitterMs: 0 });
    const seen = new Set();
    await waitFor(async () => {
      seen.add(await app.visit(['south', '1']));
      return app.cache().stats().keysLoaded >= 4;
    });

    expect(seen).toEqual(new Set(['south']));
  });

  it('stores nothing from a loader that has disagreed', async () => {
    const app = await start(findsNorth);
    await app.together(visits(['1']));

    expect(await app.cache().get('south.2')).toMatchObject({ source: 'origin', stored: false });
    expect(await app.visit(['south', '2'])).toBe('south');
  });
});

it("runs the loader and the serializer of its rows in nobody's context", async () => {
  const caller = new AsyncLocalStorage();
  await shop.put({ 1: 'a' });
  const load = async (ids) => new Map(ids.map((id) => [id, { loader: caller.getStore() }]));
  const serialize = (value) => ({ ...value, serializer: caller.getStore() });
  const app = await shop.start({ caches: { item: { load, serialize } } });

  expect(await caller.run('me', () => app.value('item', '1'))).toEqual({});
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
    return shop.start({ adapter, caches: { item: { load } }, routes: { one: { on, handle } } });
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

it('warns of a route that is keyed by its path alone in an app with async context', async () => {
  await shop.start({
    providers: [{ provide: 'CALLER', useValue: new AsyncLocalStorage() }],
    routes: { one: { on: cachedGet(':id', 'item'), handle: shop.find } },
  });

  expect(shop.logged(/Shop\.one uses the cache "item", but .*CALLER/)).toHaveLength(1);
});
