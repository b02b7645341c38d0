// A route whose cache is declared by name has entries of its own, which its handler fills.
import {
  Controller,
  createParamDecorator,
  Get,
  Headers,
  NotFoundException,
  Param,
  Query,
  Req,
} from '@nestjs/common';
import { Exclude, instanceToPlain } from 'class-transformer';
import { map } from 'rxjs';
import {
  Avalanche,
  BreakwaterModule,
  Cached,
  CacheService,
  defineCache,
  enableFastPath,
  keys,
  Penetration,
} from '../../src/lib/index.js';
import { ADAPTERS, controllerWith } from '../support/host-app.js';
import { range, waitFor } from '../support/index.js';
import { cachedGet, inOneBatch, useShop } from '../support/shop-app.js';

const shop = useShop({ byName: true });
const labelled = (ids, label) => Object.fromEntries(ids.map((id) => [id, label]));
const bare = (options, handle = shop.find) => ({
  one: { on: [Get(':id'), Cached('item', options)], handle },
});
const filtered = (handle = shop.find) => ({
  one: { on: [Get(':id'), Cached('item'), Penetration()], handle },
});
const listed = {
  keys: { page: async (after) => (after ? [] : Object.keys(await shop.labels())) },
};

async function published(id) {
  const item = await shop.find(id);
  if (item?.label === 'draft') throw new NotFoundException();
  return item;
}

describe("a route's own entries", () => {
  it('hide what its handler hides, whatever the loader has stored, in a burst too', async () => {
    await shop.put(labelled(range(10), 'draft'));
    const app = await shop.start({ routes: bare({}, published) });
    const statuses = async () =>
      new Set(await Promise.all(range(10).map(async (id) => (await app.get(`/${id}`)).status)));
    expect(await app.value('item', '0')).toMatchObject({ label: 'draft' });

    expect(await inOneBatch(app, 10, statuses)).toEqual(new Set([404]));
    expect(await statuses()).toEqual(new Set([404]));
    expect(await app.value('item', '1')).toMatchObject({ label: 'draft' });
  });

  it("are shared between instances, and outdated by a write to the cache's key", async () => {
    await shop.put({ 1: 'old' });
    const [a, b] = [await shop.start({ routes: bare() }), await shop.start({ routes: bare() })];
    expect([(await a.get('/1')).detail, (await b.get('/1')).detail]).toEqual(['origin', 'redis']);

    await a.write('1', 'new');

    expect((await a.get('/1')).json().label).toBe('new');
    await waitFor(async () => (await b.get('/1')).json().label === 'new');
    expect(a.cache().stats().reads.origin).toBe(2);
  });

  it('answer a respelt key, which never fills them', async () => {
    await shop.put({ ann: 'a' });
    const exact = (id) => (id === 'ann' ? shop.find(id) : null);
    const caches = { item: { parseKey: (raw) => raw.toLowerCase() } };
    const app = await shop.start({ caches, routes: bare({}, exact) });
    const seen = [];

    for (const id of ['ANN', 'ann', 'ANN']) {
      const { status, detail } = await app.get(`/${id}`);
      seen.push([status, detail]);
    }

    expect(seen).toEqual([
      [404, 'origin'],
      [200, 'origin'],
      [200, 'local'],
    ]);
  });

  it('are not those of another controller that inherits its handler', async () => {
    class Shelf {
      @Get(':id')
      @Cached('item')
      one(@Param('id') id) {
        return { id, shelf: this.constructor.name };
      }
    }
    @Controller('open')
    class Open extends Shelf {}
    @Controller('locked')
    class Locked extends Shelf {}
    const app = await shop.start({
      adapter: 'fastify',
      controllers: [Open, Locked],
      beforeInit: enableFastPath,
    });

    for (const layer of ['origin', 'local']) {
      for (const shelf of ['Locked', 'Open']) {
        const reply = await app.get(`/${shelf.toLowerCase()}/1`);
        expect([reply.json().shelf, reply.detail]).toEqual([shelf, layer]);
      }
    }
  });
});

describe("the app's own serialiser", () => {
  class Account {
    @Exclude() password = 'secret';
    pin = 'secret';
    openedAt = new Date(0);
  }
  const own = (account) => ({
    ...instanceToPlain(account),
    ...(account instanceof Account && { pin: undefined, openedAt: account.openedAt.getTime() }),
  });
  const find = (id) => (id === '1' ? new Account() : undefined);
  const load = async (ids) => new Map(ids.map((id) => [id, find(id)]));
  const defined = defineCache({ name: 'item', key: keys.text, load, dependsOn: () => [] });
  const never = () => Promise.reject(new Error('The handler ran'));

  it.each([
    ['its handler', () => ({ routes: bare({}, find) })],
    [
      'sameAsLoader',
      () => ({ caches: { item: { load } }, routes: bare({ sameAsLoader: true }, never) }),
    ],
    [
      'a defined cache',
      () => ({
        caches: {},
        imports: [BreakwaterModule.forFeature([defined])],
        routes: bare({}, never),
      }),
    ],
  ])('gets the classes that hide fields, in every instance, from %s', async (_, parts) => {
    const start = () =>
      shop.start({
        ...parts(),
        beforeInit: (host) =>
          host.useGlobalInterceptors({ intercept: (_, next) => next.handle().pipe(map(own)) }),
      });
    const [a, b] = [await start(), await start()];
    const replies = [];

    for (const app of [a, a, b, b]) replies.push(await app.get('/1'));

    expect(new Set(replies.map(({ text }) => text))).toEqual(new Set(['{"openedAt":0}']));
    expect(replies.map(({ detail }) => detail)).toEqual(['origin', 'local', 'origin', 'local']);
    expect((await a.get('/2')).status).toBe(404);
  });
});

describe.each(ADAPTERS)('a key function that leaves out an input, on %s', (adapter) => {
  const Caller = createParamDecorator((_, context) => context.getArgByIndex(0).headers.who);
  const on = () => cachedGet(':id/:part', 'item', { key: ({ params }) => params.id });

  it('gives each value of that input its own entry', async () => {
    const takes = [Param('part'), Query(), Headers('Lang'), Caller()];
    const handle = (part, query, lang, who) => [part, query.page, lang, who];
    const app = await shop.start({
      adapter,
      routes: { one: { on: on(), takes, handle } },
      beforeInit: adapter === 'fastify' ? enableFastPath : undefined,
    });

    for (const layer of ['origin', 'local']) {
      for (const inputs of ['aaaa', 'baaa', 'abaa', 'aaba', 'aaab']) {
        const [part, page, lang, who] = inputs.split('');
        const reply = await app.get(`/1/${part}?page=${page}`, { lang, who });
        expect([reply.json().join(''), reply.detail]).toEqual([inputs, layer]);
      }
    }
    await app.write('1', 'new');
    expect((await app.get('/1/a?page=a', { lang: 'a', who: 'a' })).detail).toBe('origin');
    expect(shop.log).toEqual([]);
  });

  it('is not cached if the input is the whole request', async () => {
    const one = { on: on(), takes: [Req()], handle: ({ headers }) => [headers.who] };
    const app = await shop.start({ adapter, routes: { one } });

    for (const who of ['ann', 'bob'])
      expect((await app.get('/1/a', { who })).json()).toEqual([who]);
    expect(shop.logged(/Shop\.one does not use .*the request/)).toHaveLength(1);
  });
});

describe("a route's options", () => {
  it("leave to its handler a key that the cache's filter does not list", async () => {
    await shop.put({ Ann: 'a' });
    const loaders = { on: [Get('rows/:id'), Cached('item', { sameAsLoader: true })] };
    const app = await shop.start({
      caches: { item: listed },
      routes: { loaders, ...bare({}, (id) => shop.find(id === 'me' ? 'Ann' : id)) },
    });
    let unseen = 0;
    await waitFor(async () => (await app.get(`/rows/${unseen++}`)).detail === 'bloom');

    expect((await app.get('/me')).json().id).toBe('Ann');
  });

  it('can name the filter, which hides no spelling of a row', async () => {
    await shop.put({ Ann: 'a' });
    const app = await shop.start({ caches: { item: listed }, routes: filtered() });
    let unseen = 0;

    await waitFor(async () => (await app.get(`/${unseen++}`)).detail === 'bloom');

    expect((await app.get('/aNN')).status).toBe(200);
    expect((await app.get('/aNN')).detail).toBe('local');
  });

  it('have no filter while the query that lists the keys fails, even if the app catches that', async () => {
    await shop.put({ 1: 'a' });
    const page = jest.fn(() => shop.dataSource.query('SELECT id FROM missing').catch(() => []));
    const app = await shop.start({ caches: { item: { keys: { page } } }, routes: filtered() });

    await waitFor(() => page.mock.calls.length > 1 || app.cache().stats().filter.status);

    expect((await app.get('/1')).status).toBe(200);
  });

  it('leave a key that is no number to the handler, if the filter lists numbers', async () => {
    await shop.put({ 7: 'a' });
    const highest = jest.fn(async () => '7');
    const app = await shop.start({
      caches: { item: { keys: { ...listed.keys, highest } } },
      routes: filtered((id) => shop.find(id.split('-')[0])),
    });
    let unseen = 8;
    await waitFor(async () => (await app.get(`/${unseen++}`)).detail === 'bloom');
    await waitFor(() => highest.mock.calls.length > 1);

    expect((await app.get('/7-a-title')).status).toBe(200);
  });

  it.each([false, true])('can keep no local copy, with sameAsLoader %s', async (sameAsLoader) => {
    await shop.put({ 1: 'a' });
    const app = await shop.start({ routes: bare({ keepLocally: false, sameAsLoader }) });
    const layers = [];

    for (const _ of range(3)) layers.push((await app.get('/1')).detail);

    expect(layers).toEqual(['origin', 'redis', 'redis']);
  });

  it('stop the boot if one is unknown', () => {
    expect(() => Cached('item', { ttlMs: 5 })).toThrow(/there is no option ttlMs/);
    expect(() => Avalanche({ lease: false })).toThrow(/@Avalanche\(\): there is no option lease/);
  });
});

it('reads strongly inside strongly(), from a route and from an injected cache', async () => {
  await shop.put({ 1: 'a' });
  const strongly = (work) => app.app.get(CacheService).strongly(work);
  const app = await shop.start({
    controllers: [controllerWith(bare())],
    beforeInit: (host) =>
      host.useGlobalInterceptors({
        intercept: async (_, next) => [await strongly(() => next.handle().toPromise())],
      }),
  });

  for (const _ of range(2)) {
    await app.get('/1');
    await strongly(() => app.cache().get('1'));
  }
  await app.cache().get('1');

  expect(app.cache().stats().strongReads).toBe(4);
});
