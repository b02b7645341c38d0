import {
  ClassSerializerInterceptor,
  Controller,
  Get,
  Inject,
  Param,
  Post,
  Redirect,
  Res,
  Scope,
  StandardSchemaSerializerInterceptor,
  UseInterceptors,
} from '@nestjs/common';
import { APP_INTERCEPTOR, Reflector } from '@nestjs/core';
import { TypeOrmModule } from '@nestjs/typeorm';
import { DataSource } from 'typeorm';
import {
  Avalanche,
  BreakwaterModule,
  Cached,
  CacheService,
  Database,
  defineCache,
  InjectCache,
  keys,
  Penetration,
} from '../../src/lib/index.js';
import { outboxDrained } from '../support/freshness.js';
import { breakwaterOn, controllerWith, LIMITS, startHostApp } from '../support/host-app.js';
import { freshDatabase, waitFor } from '../support/index.js';
import { notesStores, startNotesApp } from '../support/notes-app.js';
import { cachedGet } from '../support/shop-app.js';

let redis, dataSource;
beforeAll(async () => ({ redis, dataSource } = await notesStores()));

const user = { name: 'user', key: keys.text, load: async () => new Map(), dependsOn: () => [] };
const feature = (cache = {}) => BreakwaterModule.forFeature([defineCache({ ...user, ...cache })]);
const cachedByName = (cache = 'user') => cachedGet(':name', cache, { key: 'name' });
const connections = async () =>
  /total_connections_received:(\d+)/.exec(await redis.client.info('stats'))[1];
const instances = () => dataSource.query('SELECT id FROM breakwater_instances');

/** Nothing may have connected to Redis, or begun its census in MySQL. */
async function expectRefusal(message, parts) {
  const { options, cache, onMethod = cachedByName(), onClass, providers = [], ...rest } = parts;
  const { imports = [feature(cache), breakwaterOn(redis, { dataSource, ...options })], ...host } =
    rest;
  const before = await connections();
  const boot = async () => {
    const find = { on: onMethod, takes: [Param('name')], handle: () => ({}) };
    const controllers = [controllerWith({ find }, onClass)];
    await startHostApp({ imports, controllers, providers }, host);
  };
  await expect(boot()).rejects.toThrow(message);
  expect(await instances()).toEqual([]);
  expect(await connections()).toBe(before);
}

describe('the boot stops, naming the fix and leaving nothing open,', () => {
  it.each([
    [{ keyPrefix: '' }, /keyPrefix must be your app's name/],
    [{ keyPrefix: '{shop}' }, /keyPrefix must be/],
    [{ secondDeleteDelayMs: -1 }, /secondDeleteDelayMs must be a number, 0 or more/],
    [{ originMaxQps: '500' }, /originMaxQps must be a number/],
    [{ stalenessBoundMs: 600 }, /stalenessBoundMs must exceed secondDeleteDelayMs/],
    [{ stalenessBound: 600 }, /there is no option stalenessBound\./],
    [{ disable: ['leases'] }, /disable.0 must be one of cache, /],
    [{ redis: 'redis://cache' }, /redis must be \{ url/],
    [{ redis: { host: '127.0.0.1' } }, /redis must be \{ url/],
    [{ redis: { url: '127.0.0.1:1' } }, /redis(.url)? must be .*redis:\/\//],
    [{ dataSource: undefined }, /Pass `dataSource`/],
    [{ dataSource: { type: 'mysql' } }, /dataSource must be a TypeORM DataSource/],
  ])('for the options %j', (options, message) => expectRefusal(message, { options }));

  it.each([
    [{ ttlMs: -1, graceMs: NaN }, /"user": ttlMs must be a number, 1 or more; graceMs must be/],
    [{ ttl: 60 }, /there is no option ttl\./],
    [{ strategy: 'lock' }, /strategy must be one of mutex, logical-expiry/],
    [{ filter: { falsePositiveRate: 1 } }, /filter.falsePositiveRate must be a number between/],
  ])('for the cache %j', (cache, message) => expectRefusal(message, { cache }));

  const byName = () => Cached('user', { key: 'name' });
  const takesResponse = (prototype, method) => Res()(prototype, method, 1);
  class Timing {
    intercept = (_, next) => next.handle();
  }
  it.each([
    ['an unknown cache', cachedByName('usr'), /"usr" for Shop.find. Declare it with/],
    ['a defence alone', [Get(':name'), Avalanche()], /Shop.find .* Add @Cached/],
    ['two caches', [Get(':name'), byName(), byName()], /twice. Keep one/],
    ['a filter with no keys', [Get(':name'), byName(), Penetration()], /Give it `listKeys`/],
    ['a POST', [Post(':name'), byName()], /not a @Get\(\) route/],
    ['a key that the path lacks', [Get(':name'), Cached('user')], /:id, which its path lacks/],
    ['a key that one path lacks', [Get([':name', 'me']), byName()], /which its path lacks/],
    ['half a key', [Get(':name/:language'), byName()], /every :language would get the same/],
    ['@Res()', [...cachedByName(), takesResponse], /Return the value/],
    ['@Redirect()', [...cachedByName(), Redirect('/')], /Return the value/],
    ['an inner interceptor', [UseInterceptors(Timing), ...cachedByName()], /Timing inside.*below/],
  ])('for %s', (_, onMethod, message) => expectRefusal(message, { onMethod }));

  it.each([
    ['its controller', { onClass: [Controller(':tenant/users')] }],
    ['its host', { onClass: [Controller({ host: ':tenant.example.com' })], adapter: 'express' }],
    ['the global prefix', { beforeInit: (app) => app.setGlobalPrefix(':tenant') }],
  ])('for a key without the tenant in %s', (_, parts) => expectRefusal(/every :tenant/, parts));

  class Derived extends ClassSerializerInterceptor {}
  const global = (scope) => [
    { provide: APP_INTERCEPTOR, useClass: ClassSerializerInterceptor, scope },
  ];
  it.each([
    ['on the method', { onMethod: [...cachedByName(), UseInterceptors(Derived)] }],
    [
      'on the controller',
      { onClass: [Controller(), UseInterceptors(StandardSchemaSerializerInterceptor)] },
    ],
    ['as a provider', { providers: global(Scope.DEFAULT) }],
    ['for each request', { providers: global(Scope.REQUEST) }],
    [
      'on the app',
      { beforeInit: (app) => app.useGlobalInterceptors(new Derived(new Reflector())) },
    ],
  ])('for a serialiser %s', (_, parts) => expectRefusal(/`serialize: instanceToPlain`/, parts));

  it.each([
    ['@Cached()', () => ({ imports: [] })],
    ['a cache', () => ({ imports: [feature()], onMethod: [] })],
    ['a bare import', () => ({ imports: [BreakwaterModule], onMethod: [] })],
  ])('for %s without forRoot', (_, parts) =>
    expectRefusal(/BreakwaterModule.forRoot\(…\)/, parts()),
  );

  it('for no database, if a provider injects CacheService', () => {
    class Reader {
      constructor(@Inject(CacheService) readonly caches) {}
    }
    const parts = { imports: [breakwaterOn(redis)], providers: [Reader], onMethod: [] };
    return expectRefusal(/Pass `dataSource`/, parts);
  });

  it('for an unknown cache that is injected', () => {
    class Reader {
      constructor(@InjectCache('usr') readonly cache) {}
    }
    return expectRefusal(/forFeature\(\{ name: 'usr' \}\)/, { providers: [Reader] });
  });

  it.each([
    [{ type: 'cockroachdb', driver: {} }, /type mysql, mariadb or postgres, not cockroachdb/],
    [{}, /Await its initialize\(\)/],
  ])('for the DataSource %j', (options, message) =>
    expectRefusal(message, {
      options: { dataSource: new DataSource({ type: 'mysql', ...options }) },
    }),
  );
});

describe("a host's DataSource", () => {
  const NO_LIMITS = Object.fromEntries(Object.keys(LIMITS).map((name) => [name, undefined]));

  async function expectCaching(stores) {
    const app = await startNotesApp(stores, NO_LIMITS);
    const hit = () =>
      waitFor(async () => {
        const reply = await app.read(1);
        return reply.detail === 'local' && reply;
      });
    await hit();
    await Promise.all([2, 3, 4, 5].map((id) => app.write(id, 'new')));
    await app.write(1, 'new');
    expect((await hit()).json().text).toBe('new');
    await outboxDrained(stores.database);
    await app.close();
  }

  it.each([
    { supportBigNumbers: false, bigNumberStrings: false, dateStrings: true, timezone: '+09:00' },
    { type: 'mariadb', extra: { decimalNumbers: true, namedPlaceholders: true } },
    { poolSize: 1 },
    { poolSize: 2 },
  ])('serves with %j', async (options) =>
    expectCaching(await notesStores((url) => ({ url, ...options }))),
  );

  it('is never asked on its replica', async () => {
    // Any query on this replica would fail, since it has no tables.
    const slaves = [{ url: (await freshDatabase()).url }];
    const replicated = await notesStores((url) => ({
      replication: { master: { url, poolSize: 5 }, slaves, defaultMode: 'master' },
    }));
    expect(new Database(replicated.dataSource).poolShare).toBe(2);
    await expectCaching(replicated);
  });

  it.each(['before', 'after'])('outlives the cache with TypeOrmModule %s it', async (order) => {
    const modules = [
      TypeOrmModule.forRoot(dataSource.options),
      feature(),
      BreakwaterModule.forRootAsync({
        inject: [DataSource],
        useFactory: (dataSource) => ({ dataSource, redis: { url: redis.url }, keyPrefix: 'test' }),
      }),
    ];
    const imports = order === 'before' ? modules : modules.toReversed();
    const { app, close } = await startHostApp({ imports });
    const hosts = app.get(DataSource);
    await waitFor(async () => (await instances()).length === 1);
    await close();
    expect(hosts.isInitialized).toBe(false);
    expect(await instances()).toEqual([]);
    await waitFor(async () => /connected_clients:1\s/.test(await redis.client.info('clients')));
  });
});
