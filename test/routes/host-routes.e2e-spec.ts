import {
  ClassSerializerInterceptor,
  Controller,
  StandardSchemaSerializerInterceptor,
  UseGuards,
  UseInterceptors,
} from '@nestjs/common';
import { APP_GUARD, APP_INTERCEPTOR, Reflector } from '@nestjs/core';
import { Exclude, instanceToPlain } from 'class-transformer';
import { map } from 'rxjs';
import { z } from 'zod';
import { ADAPTERS, controllerWith } from '../support/host-app.js';
import { lostConnection } from '../support/host-database.js';
import { eventually, waitFor } from '../support/index.js';
import { cachedGet, useShop } from '../support/shop-app.js';

const shop = useShop({ charset: 'utf8mb4' });
const otherShop = useShop();

class User {
  @Exclude() password = 'secret';
}

beforeEach(() => shop.put({ one: 'old', Two: 'old' }));

/** `GET /users/:id`, cached. `onMethod` goes below the cache's decorators. */
async function startUsers(options, on = shop) {
  const {
    cache,
    caches,
    afterQuery,
    Row = Object,
    onMethod = [],
    onClass = [],
    controllers = [],
    ...rest
  } = options;
  const load = async (ids) => {
    const rows = await on.load(ids);
    await afterQuery?.();
    return new Map([...rows].map(([id, row]) => [id, Object.assign(new Row(), row)]));
  };
  const find = {
    on: [...cachedGet(':id', 'item'), ...onMethod],
    handle: async (id) => (await load([id])).get(id),
  };
  const app = await on.start({
    caches: { item: { load, ...cache }, ...caches },
    controllers: [controllerWith({ find }, [Controller('users'), ...onClass]), ...controllers],
    ...rest,
  });
  const read = (id, headers) => app.get(`/users/${encodeURIComponent(id)}`, headers);
  /** Reads until a cache answers. */
  const hit = (id, headers) =>
    waitFor(async () => {
      const reply = await read(id, headers);
      return ['local', 'redis', 'absent'].includes(reply.detail) && reply;
    });
  return { ...app, read, hit };
}

describe.each(
  ADAPTERS.flatMap((adapter) => [
    [adapter, 'a defined cache', false],
    [adapter, 'a cache declared by name', true],
  ]),
)('on %s, with %s', (adapter, _form, byName) => {
  const start = (options, on) => startUsers({ byName, ...options }, on);
  /** What a route has stored. Its handler's entries are apart from the loader's. */
  const entryOf = (cache, key) =>
    shop.redisKey('entry', byName ? `${cache}/Shop.find` : cache, key);

  const needs = (header) => ({
    canActivate: (context) => header in context.getArgByIndex(0).headers,
  });

  it('runs global, controller and method guards before a hit', async () => {
    const app = await start({
      providers: [{ provide: APP_GUARD, useValue: needs('a') }],
      onClass: [UseGuards(needs('b'))],
      onMethod: [UseGuards(needs('c'))],
    });
    const { headers } = await app.hit('one', { a: '1', b: '1', c: '1' });
    for (const [x, y] of ['ab', 'ac', 'bc']) {
      const reply = await app.read('one', { [x]: '1', [y]: '1', 'if-none-match': headers.etag });
      expect([reply.status, reply.detail]).toEqual([403, undefined]);
    }
  });

  const schema = z.object({ id: z.string(), label: z.string() });
  it.each([
    ['class', instanceToPlain, ClassSerializerInterceptor],
    [
      'schema',
      (user) => schema.parse(user),
      new StandardSchemaSerializerInterceptor(new Reflector(), { schema }),
    ],
  ])('hides what a %s serialiser hides, from clients and Redis', async (_, serialize, outer) => {
    const app = await start({ Row: User, cache: { serialize }, onClass: [UseInterceptors(outer)] });
    // The route loads the first, and the app's code the second.
    expect((await app.hit('one')).json()).toEqual({ id: 'one', label: 'old' });
    await app.cache().get('Two');
    expect((await app.hit('Two')).json()).toEqual({ id: 'Two', label: 'old' });

    const { client } = shop.redis;
    const entries = await client.mget(await client.keys(shop.redisKey('entry', '*', '*')));
    expect(entries.join()).toMatch(/"label"/);
    expect(entries.join()).not.toMatch(/secret/);
  });

  it('hands outer interceptors a value of their own, and never a 304', async () => {
    const stamp = (user) => ({ data: Object.assign(user, { label: `${user.label}!` }) });
    const envelope = { intercept: (_, next) => next.handle().pipe(map(stamp)) };
    const providers = [{ provide: APP_INTERCEPTOR, useValue: envelope }];
    const app = await start({ providers });
    const { etag } = await app.cache().get('one');
    for (const headers of [{}, { 'if-none-match': etag }]) {
      const reply = await app.hit('one', headers);
      expect([reply.status, reply.json().data.label]).toEqual([200, 'old!']);
      expect(reply.headers.etag).not.toBe(etag);
    }
    expect((await app.read('nobody')).status).toBe(404);
  });

  it('sends the stored bytes, an ETag and a 304 when no other interceptor applies', async () => {
    const app = await start();
    const { text, headers } = await app.hit('one');
    expect(await app.cache().get('one')).toMatchObject({ body: text, etag: headers.etag });
    expect((await app.read('one', { 'if-none-match': headers.etag })).status).toBe(304);
  });

  it('caches and invalidates keys with braces, spaces and any script', async () => {
    const app = await start();
    for (const name of ['{a}', '}{', 'a b', 'a:b/c?d', '防波堤', '🌊', '__proto__']) {
      await app.write(name, 'first');
      expect((await app.hit(name)).json()).toMatchObject({ id: name, label: 'first' });
      await app.write(name, 'second');
      expect((await app.read(name)).json().label).toBe('second');
    }
    // The second delete reads its keys back from MySQL. It is sent after the outbox is emptied.
    await waitFor(shop.outboxIsEmpty);
    await eventually(async () =>
      expect(await shop.redis.client.exists(entryOf('item', '🌊'))).toBe(0),
    );
  });

  it('keeps caches apart that use the same key', async () => {
    const load = async (names) => new Map(names.map((team) => [team, { team }]));
    const find = { on: cachedGet(':id', 'team'), handle: (team) => ({ team }) };
    const controllers = [controllerWith({ find }, [Controller('teams')])];
    const app = await start({ caches: { team: { load } }, controllers });
    await app.hit('one');
    await waitFor(async () => (await app.get('/teams/one')).detail === 'local');
    await app.write('one', 'new');
    expect((await app.read('one')).json().label).toBe('new');
    expect((await app.get('/teams/one')).json()).toEqual({ team: 'one' });
    expect(await shop.redis.client.exists(entryOf('team', 'one'))).toBe(1);
  });

  it('keeps two apps apart that share a Redis', async () => {
    await shop.redis.client.flushall();
    const root = (keyPrefix) => ({ keyPrefix, redis: { url: shop.redis.url, timeoutMs: 10_000 } });
    const first = await start({ root: root('test') });
    const second = await start({ root: root('other') }, otherShop);
    await first.hit('one');
    await second.write('one', 'theirs');
    expect((await second.hit('one')).json().label).toBe('theirs');
    expect((await first.hit('one')).json().label).toBe('old');
    const prefixes = (await shop.redis.client.keys('*')).map((key) => key.split(':')[0]);
    expect(new Set(prefixes)).toEqual(new Set(['test', 'other']));
  });

  it('sends Retry-After with a 503, through the default filter', async () => {
    const app = await start({ afterQuery: lostConnection });
    const reply = await app.read('one');
    expect([reply.status, reply.headers['retry-after']]).toEqual([503, '1']);
    expect(reply.json().error).toBe('origin-failed');
    expect(reply.text).not.toContain('Connection lost');
  });
});
