// A miss of a route runs its handler only if the cache is declared by name.
import { Readable } from 'node:stream';
import {
  Controller,
  createParamDecorator,
  Get,
  Header,
  Headers,
  HttpCode,
  Param,
  Query,
  Req,
  Res,
  Scope,
  StreamableFile,
  Version,
  VersioningType,
} from '@nestjs/common';
import { instanceToPlain } from 'class-transformer';
import { enableFastPath } from '../../src/lib/index.js';
import { ADAPTERS, controllerWith } from '../support/host-app.js';
import { range } from '../support/index.js';
import { cachedGet, inOneBatch, useShop } from '../support/shop-app.js';

const shop = useShop({ byName: true });
const seen = ({ status, text, headers }) => [
  status,
  headers['content-type'],
  headers['x-own'],
  text,
];

const VALUES = {
  text: () => 'a;b\n1;2',
  textLikeJson: () => '{"a":1}',
  emptyText: () => '',
  zero: () => 0,
  false: () => false,
  list: () => [],
  dated: () => ({ at: new Date(0) }),
};
const UNCACHEABLE = {
  buffer: () => Buffer.from('bytes'),
  file: () => new StreamableFile(Readable.from(['by', 'tes']), { type: 'text/csv' }),
  bigint: () => ({ id: 1n }),
  cyclic: () => {
    const value = {};
    return Object.assign(value, { value });
  },
};
const make = (id) => ({ ...VALUES, ...UNCACHEABLE })[id]();
const load = async (ids) => new Map(ids.map((id) => [id, make(id)]));

describe.each(ADAPTERS)('on %s', (adapter) => {
  /** One handler under `/plain` and under `/cached`. */
  function startPair({ on = [], takes, handle = make, cache = { load }, options, ...rest } = {}) {
    const routes = {
      plain: { on: [Get('plain/:id'), ...on], takes, handle },
      cached: { on: [...cachedGet('cached/:id', 'item', options), ...on], takes, handle },
    };
    return shop.start({ adapter, caches: { item: cache }, routes, ...rest });
  }

  /** Gives the layer that answered the second request. */
  async function expectAsUncached(app, path, headers) {
    const expected = seen(await app.get(`/plain/${path}`, headers));
    const replies = [];
    for (const _ of range(2)) replies.push(await app.get(`/cached/${path}`, headers));
    expect(replies.map(seen)).toEqual([expected, expected]);
    return replies[1].detail;
  }

  describe('a body', () => {
    it('is sent as without a cache, from the handler and from a hit', async () => {
      const app = await startPair({
        beforeInit: adapter === 'fastify' ? enableFastPath : undefined,
      });

      for (const id of Object.keys(VALUES)) expect(await expectAsUncached(app, id)).toBe('local');
    });

    it('is served uncached if JSON cannot hold it, with one log line for each cause', async () => {
      const app = await startPair();

      for (const id of Object.keys(UNCACHEABLE)) {
        expect(await expectAsUncached(app, id)).toBe('origin');
        expect(app.cache().whyMissed(id).reason).toBe('not-cacheable');
      }
      expect(shop.logged(/"item" is not cached, because/)).toEqual(
        [/file/, /BigInt/, /circular/].map((cause) => expect.stringMatching(cause)),
      );
    });

    it('is a whole file for each of many readers, whatever the serializer would make of it', async () => {
      const cache = { load, serialize: instanceToPlain };
      const app = await startPair({ cache, options: { sameAsLoader: true } });
      const ids = ['file', 'list', 'file', 'file'];

      const replies = await inOneBatch(app, 2, () =>
        Promise.all(ids.map((id) => app.get(`/cached/${id}`))),
      );

      expect(replies.map(({ text }) => text)).toEqual(['bytes', '[]', 'bytes', 'bytes']);
    });

    it('stays out of Redis if it is huge, and out of memory if it is larger still', async () => {
      const handle = (size) => ({ text: 'x'.repeat(Number(size)) });
      const app = await startPair({ handle, cache: { localMaxBytes: 3e6 } });

      expect(await expectAsUncached(app, 2e6)).toBe('local');
      expect(await expectAsUncached(app, 4e6)).toBe('origin');
      expect(await shop.redis.client.keys(shop.redisKey('*', 'item*', '*'))).toEqual([]);
      expect(shop.log).toEqual([expect.stringMatching(/"item" is larger than its maxEntryBytes/)]);
    });

    it("keeps the status and the headers of the route's decorators on a hit", async () => {
      const type = Header('Content-Type', 'application/vnd.shop+json; charset=utf-8');
      const on = [HttpCode(203), type, Header('X-Own', '1'), Header('Cache-Control', 'private')];
      const app = await startPair({ on });

      expect(await expectAsUncached(app, 'dated')).toBe('local');
      expect((await app.get('/cached/dated')).headers['cache-control']).toBe('private');
    });

    it('keeps the status and the headers that its handler sets', async () => {
      const app = await startPair({
        options: { key: ({ params }) => params.id },
        takes: [Res({ passthrough: true })],
        handle: (response) => (response.status(206).header('x-own', '1'), {}),
      });

      expect(await expectAsUncached(app, '1')).toBeUndefined();
      expect(shop.logged(/Shop\.cached does not use .*the response/)).toHaveLength(1);
    });
  });

  describe('a route that varies outside its key', () => {
    const Caller = createParamDecorator((_, context) => context.getArgByIndex(0).headers.who);

    it.each([
      ['the query', Query('who'), (who) => ({ who })],
      ['the headers', Headers('who'), (who) => ({ who })],
      ['the request', Req(), ({ headers }) => ({ who: headers.who })],
      ['a custom parameter', Caller(), (who) => ({ who })],
    ])('by %s is not cached, and the boot says so', async (cause, parameter, handle) => {
      const app = await startPair({ takes: [parameter], handle });

      for (const who of ['ann', 'bob']) await expectAsUncached(app, `1?who=${who}`, { who });
      expect(shop.log).toEqual([expect.stringMatching(`Shop.cached does not use .*${cause}`)]);
    });

    it('by a wildcard is not cached', async () => {
      const on = cachedGet(adapter === 'fastify' ? ':id/*' : ':id/*rest', 'item');
      const routes = { one: { on, takes: [Param()], handle: (params) => ({ ...params }) } };
      const app = await shop.start({ adapter, routes });

      for (const rest of ['ann', 'bob']) expect((await app.get(`/1/${rest}`)).text).toContain(rest);
      expect(shop.logged(/Shop\.one does not use .*its path also has \*/)).toHaveLength(1);
    });

    it('by a request-scoped provider is not cached', async () => {
      let calls = 0;
      const one = { on: cachedGet(':id', 'item'), handle: () => ({ call: ++calls }) };
      const controllers = [controllerWith({ one }, [Controller({ scope: Scope.REQUEST })])];
      const app = await shop.start({ adapter, controllers });

      for (const call of [1, 2]) expect((await app.get('/1')).json()).toEqual({ call });
      expect(shop.logged(/Shop\.one does not use .*request-scoped/)).toHaveLength(1);
    });

    it('by its version has entries for each version', async () => {
      await shop.put({ 1: 'a' });
      const renamed = async (id) => ({ name: (await shop.find(id)).label });
      const app = await shop.start({
        adapter,
        beforeInit: (host) => host.enableVersioning({ type: VersioningType.URI }),
        routes: {
          v1: {
            on: [...cachedGet(':id', 'item', { sameAsLoader: true }), Version('1')],
            handle: shop.find,
          },
          v2: { on: [...cachedGet(':id', 'item'), Version('2')], handle: renamed },
        },
      });

      for (const layer of ['origin', 'local']) {
        const own = await app.get('/v2/1');
        expect([own.json(), own.detail]).toEqual([{ name: 'a' }, layer]);
        const reply = await app.get('/v1/1');
        expect([reply.json(), reply.detail]).toEqual([{ id: '1', label: 'a' }, layer]);
      }
      expect(shop.log).toEqual([]);
    });
  });
});

it('tells code that reads a value which JSON cannot hold what the cause is', async () => {
  const app = await shop.start({ caches: { item: { load } } });

  const [bigint, list] = await Promise.allSettled(
    ['bigint', 'list'].map((id) => app.value('item', id)),
  );

  expect(bigint.reason.message).toMatch(/"item" is not cached, because .*BigInt/);
  expect(list.value).toEqual([]);
});
