import {
  ClassSerializerInterceptor,
  Controller,
  ForbiddenException,
  StandardSchemaSerializerInterceptor,
  UseGuards,
  UseInterceptors,
} from '@nestjs/common';
import { APP_GUARD, APP_INTERCEPTOR, Reflector } from '@nestjs/core';
import { instanceToPlain } from 'class-transformer';
import { map } from 'rxjs';
import { z } from 'zod';
import { BreakwaterModule } from '../../src/lib/index.js';
import { ADAPTERS } from '../support/host-app.js';
import { lostConnection } from '../support/host-database.js';
import { freshRedis, waitFor } from '../support/index.js';
import {
  cachedByName,
  controllerOf,
  startUsersApp,
  usersDataSource,
} from '../support/users-app.js';

const lowerCase = (raw) => raw.trim().toLowerCase();
let stores;
const running = [];

async function start(options, on = stores) {
  running.push(await startUsersApp(on, options));
  return running.at(-1);
}

beforeAll(
  async () => (stores = { redis: await freshRedis(), dataSource: await usersDataSource() }),
);
afterEach(async () => {
  await Promise.all(running.splice(0).map((app) => app.close()));
  await stores.redis.client.flushall();
  await stores.dataSource.query(`UPDATE users SET bio = 'old'`);
});

describe.each(ADAPTERS)('on %s', (adapter) => {
  const needs = (header) => ({
    canActivate: (context) => header in context.getArgByIndex(0).headers,
  });

  it('runs global, controller and method guards before a hit', async () => {
    const app = await start({
      adapter,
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

  const schema = z.object({ name: z.string(), bio: z.string() });
  it.each([
    ['class', instanceToPlain, ClassSerializerInterceptor],
    [
      'schema',
      (user) => schema.parse(user),
      new StandardSchemaSerializerInterceptor(new Reflector(), { schema }),
    ],
  ])('hides what a %s serialiser hides, from clients and Redis', async (_, serialize, outer) => {
    const cache = { serialize, parseKey: lowerCase };
    const app = await start({ adapter, cache, onClass: [UseInterceptors(outer)] });
    // The handler loads the first, and the loader the second.
    expect((await app.hit('one')).json()).toEqual({ name: 'one', bio: 'old' });
    await app.cache.get('two');
    expect((await app.hit('two')).json()).toEqual({ name: 'Two', bio: 'old' });

    const { client } = stores.redis;
    const entries = await client.mget(await client.keys('*:entry:*'));
    expect(entries.join()).toMatch(/"bio"/);
    expect(entries.join()).not.toMatch(/secret/);
  });

  it('hands outer interceptors a value of their own, and never a 304', async () => {
    const stamp = (user) => ({ data: Object.assign(user, { bio: `${user.bio}!` }) });
    const envelope = { intercept: (_, next) => next.handle().pipe(map(stamp)) };
    const providers = [{ provide: APP_INTERCEPTOR, useValue: envelope }];
    const app = await start({ adapter, providers });
    const { etag } = await app.cache.get('one');
    for (const headers of [{}, { 'if-none-match': etag }]) {
      const reply = await app.hit('one', headers);
      expect([reply.status, reply.json().data.bio]).toEqual([200, 'old!']);
      expect(reply.headers.etag).not.toBe(etag);
    }
    expect((await app.read('nobody')).status).toBe(404);
  });

  it('sends the stored bytes, an ETag and a 304 when no other interceptor applies', async () => {
    const app = await start({ adapter });
    const { text, headers } = await app.hit('one');
    expect(await app.cache.get('one')).toMatchObject({ body: text, etag: headers.etag });
    expect((await app.read('one', { 'if-none-match': headers.etag })).status).toBe(304);
  });

  it('caches and invalidates keys with braces, spaces and any script', async () => {
    const app = await start({ adapter });
    for (const name of ['{a}', '}{', 'a b', 'a:b/c?d', '防波堤', '🌊', '__proto__']) {
      await app.write(name, 'first');
      expect((await app.hit(name)).json()).toMatchObject({ name, bio: 'first' });
      await app.write(name, 'second');
      expect((await app.read(name)).json().bio).toBe('second');
    }
    // The second delete reads its keys back from MySQL.
    await waitFor(
      async () => (await stores.dataSource.query('SELECT 1 FROM breakwater_outbox')).length === 0,
    );
    expect(await stores.redis.client.exists('test:v3:entry:{user/Users.find:🌊}')).toBe(0);
  });

  it('keeps one entry for all the spellings that parseKey joins', async () => {
    const app = await start({ adapter, cache: { parseKey: lowerCase } });
    // The handler finds no row for this spelling, which must not be remembered for the key.
    expect((await app.read(' two')).status).toBe(404);
    for (const name of ['two', 'Two', 'TWO ']) await app.hit(name);
    expect(app.cache.stats().local.entries).toBe(1);
    await app.write('Two', 'new');
    for (const name of ['two', 'TWO ']) expect((await app.read(name)).json().bio).toBe('new');
  });

  it('keeps caches apart that use the same key', async () => {
    const load = async (names) => new Map(names.map((name) => [name, { team: name }]));
    const app = await start({
      adapter,
      imports: [
        BreakwaterModule.forFeature({ name: 'team', useFactory: () => ({ load, version: 1 }) }),
      ],
      controllers: [
        controllerOf((team) => ({ team }), cachedByName('team'), [Controller('teams')]),
      ],
    });
    await app.hit('one');
    await waitFor(async () => (await app.http.get('/teams/one')).detail === 'local');
    await app.write('one', 'new');
    expect((await app.read('one')).json().bio).toBe('new');
    expect((await app.http.get('/teams/one')).json()).toEqual({ team: 'one' });
    expect(await stores.redis.client.exists('test:v3:entry:{team/Users.find:one}')).toBe(1);
  });

  it('keeps two apps apart that share a Redis', async () => {
    const otherStores = { redis: stores.redis, dataSource: await usersDataSource() };
    const [first, second] = [
      await start({ adapter }),
      await start({ adapter, keyPrefix: 'other' }, otherStores),
    ];
    await first.hit('one');
    await second.write('one', 'theirs');
    expect((await second.hit('one')).json().bio).toBe('theirs');
    expect((await first.hit('one')).json().bio).toBe('old');
    const prefixes = (await stores.redis.client.keys('*')).map((key) => key.split(':')[0]);
    expect(new Set(prefixes)).toEqual(new Set(['test', 'other']));
  });

  it("keeps a handler's 4xx from the readers who joined its flight", async () => {
    const joined = [];
    const handle = () => {
      joined.push(app.cache.get('one'));
      throw new ForbiddenException();
    };
    const app = await start({ adapter, handle });
    expect((await app.read('one')).status).toBe(403);
    expect(await Promise.all(joined)).toMatchObject([{ kind: 'found' }]);
  });

  it('sends Retry-After with a 503, through the default filter', async () => {
    const app = await start({ adapter, handle: lostConnection });
    const reply = await app.read('one');
    expect([reply.status, reply.headers['retry-after']]).toEqual([503, '1']);
    expect(reply.json().error).toBe('origin-failed');
    expect(reply.text).not.toContain('Connection lost');
  });
});

it('takes numbers for keys from a loader, and leaves out a row that it did not ask for', async () => {
  const load = async () =>
    new Map([
      [7, { id: 7 }],
      [8, { id: 8 }],
    ]);
  const { cache } = await start({ cache: { load } });
  expect(await cache.getMany(['7', '008'])).toMatchObject([
    { body: '{"id":7}' },
    { kind: 'absent' },
  ]);
});
