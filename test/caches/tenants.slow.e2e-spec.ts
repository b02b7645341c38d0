import { AsyncLocalStorage } from 'node:async_hooks';
import { Get } from '@nestjs/common';
import {
  BreakwaterModule,
  Cached,
  CacheRegistry,
  CacheService,
  defineCache,
  enableFastPath,
  keys,
  Penetration,
} from '../../src/lib/index.js';
import { ADAPTERS } from '../support/host-app.js';
import { waitFor } from '../support/index.js';
import { inOneBatch, PATIENT_MS, useShop } from '../support/shop-app.js';

const shop = useShop();
const tenant = new AsyncLocalStorage<string>();
const TENANTS = ['north', 'south'];
const STRONG = { 'cache-control': 'no-cache' };
const root = { tenant: () => tenant.getStore() };

describe.each(ADAPTERS)('a route that is keyed by its path, on %s', (adapter) => {
  async function start(cache = {}) {
    const handle = (id) => shop.find(`${tenant.getStore()}.${id}`);
    const enter = (request, _response, next) => tenant.run(request.headers.tenant, next);
    const app = await shop.start({
      adapter,
      byName: true,
      root,
      caches: { item: cache },
      routes: {
        one: {
          on: [Get(':id'), Cached('item'), Penetration({ bloomFilter: 'keys' in cache })],
          handle,
        },
      },
      beforeInit(host) {
        if (adapter === 'express') return host.use(enter);
        host.getHttpAdapter().getInstance().addHook('onRequest', enter);
        enableFastPath(host);
      },
    });
    const visit = (headers) =>
      Promise.all(
        TENANTS.map(async (name) => {
          const reply = await app.get('/1', { tenant: name, ...headers });
          return `${reply.json().label} from ${reply.detail}`;
        }),
      );
    return { ...app, visit };
  }

  beforeEach(() => shop.put({ 'north.1': 'north', 'south.1': 'south' }));

  it('gives each tenant its own row, from every layer, until a write outdates them all', async () => {
    const [a, b] = [await start(), await start()];
    expect(await inOneBatch(a, 2, a.visit)).toEqual(['north from origin', 'south from origin']);
    expect(await b.visit()).toEqual(['north from redis', 'south from redis']);
    expect(await b.visit()).toEqual(['north from local', 'south from local']);

    await a.transactions.run(async (tx) => {
      await tx.query("UPDATE items SET label = CONCAT('new ', label)");
      tx.invalidate('item', 1);
    });

    const fresh = TENANTS.map((name) => expect.stringContaining(`new ${name}`));
    expect(await a.visit()).toEqual(fresh);
    expect(await b.visit(STRONG)).toEqual(fresh);
  });

  it('does not believe a filter whose keys were listed with no tenant', async () => {
    const app = await start({ keys: { page: async () => [] } });
    let unseen = 2;
    await waitFor(async () => (await app.get(`/${unseen++}`)).detail === 'bloom');

    expect(await app.visit()).toEqual(['north from origin', 'south from origin']);
  });
});

describe("a loader's cache", () => {
  const label = defineCache({
    name: 'label',
    key: keys.text,
    loadOne: async (id) => (await shop.find(id))?.label,
    dependsOn: () => [],
    timeoutMs: PATIENT_MS,
  });
  const imports = () => [BreakwaterModule.forFeature([label])];
  const asEach = (read) => Promise.all(TENANTS.map((name) => tenant.run(name, read)));

  beforeEach(() => shop.put({ 1: 'old' }));

  it('has an entry for each tenant, and one write outdates them all', async () => {
    const app = await shop.start({ root, imports: imports() });
    const caches = app.app.get(CacheService);
    const sources = async () => [
      (await caches.read(label, '1')).source,
      (await app.cache().get('1')).source,
    ];
    for (const layer of ['origin', 'local']) {
      for (const name of TENANTS) expect(await tenant.run(name, sources)).toEqual([layer, layer]);
    }

    for (const name of ['label', 'item']) await app.write('1', 'new', name);

    expect(await asEach(() => caches.get(label, '1'))).toEqual(['new', 'new']);
    expect(await asEach(async () => (await app.value('item', '1')).label)).toEqual(['new', 'new']);
  });

  it("does not warm a tenant's entry with what the loader finds for no tenant", async () => {
    const loadOne = async () => tenant.getStore() ?? 'nobody';
    const owner = defineCache({ ...label.spec, name: 'owner', loadOne });
    const { app } = await shop.start({ root, imports: [BreakwaterModule.forFeature([owner])] });
    const cache = app.get(CacheRegistry).get('owner');
    const read = () => tenant.run('north', () => app.get(CacheService).get(owner, '1'));
    await read();
    const id = tenant.run('north', () => cache.entryIdFor('1'));
    // The entry is lost just after the warmer has found it.
    const { entries } = cache.path;
    const lookUp = entries.lookUp.bind(entries);
    jest.spyOn(entries, 'lookUp').mockImplementationOnce(async (...args) => {
      const found = await lookUp(...args);
      await shop.redis.client.del(entries.keysOf(id));
      cache.local.delete(id);
      return found;
    });

    expect(await cache.hotKeys.warmer.warm(id)).toMatchObject({ result: 'fresh' });

    expect(await read()).toBe('north');
  });

  it("gives no tenant's entry to a key that is spelt like its id", async () => {
    const app = await shop.start({ root });
    await tenant.run('north', () => app.value('item', '1'));
    const [entry] = await shop.redis.client.keys(shop.redisKey('entry', 'item', '*'));
    const id = /\{item:(.*)\}/s.exec(entry)[1];

    expect(await app.value('item', id)).toBeUndefined();
  });

  it('serves a caller for whom the tenant function throws', async () => {
    const app = await shop.start({ root: { tenant: () => tenant.getStore().toLowerCase() } });

    expect(await app.value('item', '1')).toMatchObject({ label: 'old' });
  });
});

it('runs a method uncached for a caller for whom the tenant function throws', async () => {
  const app = await shop.start({ root: { tenant: () => tenant.getStore().toLowerCase() } });
  let runs = 0;
  const call = () =>
    app.app.get(CacheService).getOrLoad({ name: 'runs', dependsOn: () => [] }, async () => ++runs);

  expect([await call(), await call()]).toEqual([1, 2]);
  expect(shop.log).toEqual([expect.stringMatching(/"runs" are not cached.*`tenant`/)]);
});

describe('a store that holds more than the tenant', () => {
  const context = new AsyncLocalStorage();
  const REQUEST_ID = Symbol('CLS_ID');
  class Holder {
    #fields;
    constructor(fields) {
      this.#fields = fields;
    }
    valueOf(name) {
      return this.#fields[name];
    }
  }
  /** Each gives the store for some fields, and reads one of them from it. */
  const SHAPES = {
    'an object': [(fields) => fields, (store, name) => store[name]],
    'a frozen inner object': [
      (user) => Object.freeze({ user: Object.freeze(user) }),
      (store, name) => store.user[name],
    ],
    'a Map': [(fields) => new Map(Object.entries(fields)), (store, name) => store.get(name)],
    'a class': [(fields) => new Holder(fields), (store, name) => store.valueOf(name)],
  };

  /** Ann and Bob have one tenant. Gives what each got, and how often `load` ran. */
  async function visitWith(options, storeOf, load) {
    const { app } = await shop.start({ root: options });
    const counted = jest.fn(async () => load());
    const values = [];
    for (const name of ['ann', 'bob']) {
      const store = storeOf({ tenant: 'north', name, [REQUEST_ID]: name });
      const oneOff = { name: 'greeting', dependsOn: () => [], timeoutMs: PATIENT_MS };
      values.push(await context.run(store, () => app.get(CacheService).getOrLoad(oneOff, counted)));
    }
    return { values, loads: counted.mock.calls.length };
  }

  describe.each(Object.entries(SHAPES))('as %s', (_, [storeOf, fieldOf]) => {
    const read = (name) => () => fieldOf(context.getStore(), name);
    const options = { tenant: read('tenant') };

    it('shares a value that read only the tenant', async () => {
      expect((await visitWith(options, storeOf, read('tenant'))).loads).toBe(1);
    });

    it('does not share a value that read the user', async () => {
      expect((await visitWith(options, storeOf, read('name'))).values).toEqual(['ann', 'bob']);
      expect(shop.logged(/"greeting" is not cached.*read "name".*`tenant`/)).toHaveLength(1);
    });
  });

  const options = { tenant: () => context.getStore().user.tenant };
  const nested = (user) => ({
    user: { tenant: user.tenant, name: user.name },
    [REQUEST_ID]: user.name,
  });

  it.each([
    ['copies', () => ({ ...context.getStore().user })],
    ['returns', () => context.getStore().user],
  ])('does not share a value that %s the object around the tenant', async (_, load) => {
    const { values } = await visitWith(options, nested, load);

    expect(values.map(({ name }) => name)).toEqual(['ann', 'bob']);
  });

  it("shares a value that logged nestjs-cls's request id, or a field that is harmless", async () => {
    const name = () => context.getStore().user.name;
    const load = () => [name(), context.getStore()[REQUEST_ID]].length;

    expect((await visitWith({ ...options, harmlessContexts: [name] }, nested, load)).loads).toBe(1);
  });
});
