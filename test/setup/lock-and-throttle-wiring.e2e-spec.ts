import { Controller, Put, UseGuards } from '@nestjs/common';
import { freePort } from '../../src/tools/launcher/ports.js';
import {
  BreakwaterModule,
  Locked,
  LockModule,
  Locks,
  Throttle,
  THROTTLE_ALGORITHMS,
  ThrottleModule,
  Throttles,
} from '../../src/lib/index.js';
import { breakwaterOn, startHostApp } from '../support/host-app.js';
import { freshRedis, HOUR_MS, waitFor } from '../support/index.js';

let redis;
beforeAll(async () => (redis = await freshRedis()));
beforeEach(() => redis.client.flushall());

const locks = (item = {}) => LockModule.forRoot({ locks: { item } });
const throttles = (write = {}) =>
  ThrottleModule.forRoot({ policies: { write: { limit: 1, windowMs: HOUR_MS, ...write } } });
const keyGuard = () =>
  UseGuards({ canActivate: (context) => 'x-key' in context.getArgByIndex(0).headers });

/** The decorators are listed as they would be written, from the top down. */
function boot(imports, onMethod = [], onClass = []) {
  class Items {
    write() {}
  }
  const descriptor = Object.getOwnPropertyDescriptor(Items.prototype, 'write');
  Reflect.decorate([Put(':id'), ...onMethod], Items.prototype, 'write', descriptor);
  Reflect.decorate([Controller(), ...onClass], Items);
  return startHostApp({ imports, controllers: [Items] });
}

it.each([
  ['on the controller', [Throttle('write'), Locked('item')], [keyGuard()]],
  ['below both', [Throttle('write'), Locked('item'), keyGuard()], []],
  ['below both, and those swapped', [Locked('item'), Throttle('write'), keyGuard()], []],
])('runs key, throttle, lock with the key guard %s', async (_, onMethod, onClass) => {
  const { app, http } = await boot([breakwaterOn(redis), locks(), throttles()], onMethod, onClass);
  const statuses = [];
  for (const headers of [{}, { 'x-key': 'k' }, { 'x-key': 'k' }]) {
    statuses.push((await http.send('PUT', '/7', undefined, headers)).status);
  }
  expect(statuses).toEqual([403, 200, 429]);
  expect(app.get(Locks).stats().item.acquired).toBe(1);
});

it('takes no lock for a request that a guard above it refuses', async () => {
  const { app, http } = await boot([breakwaterOn(redis), locks()], [keyGuard(), Locked('item')]);

  expect((await http.send('PUT', '/7')).status).toBe(403);
  expect(app.get(Locks).stats().item.acquired).toBe(0);
});

describe('the boot stops, naming the fix,', () => {
  it.each([
    [
      'an unknown policy',
      [throttles()],
      [Throttle('wrte')],
      /Items.write.*"wrte".*declared: write/,
    ],
    ['an unknown lock', [locks()], [Locked('itme')], /Items.write.*"itme".*declared: item/],
    ['no ThrottleModule', [], [Throttle('write')], /Add ThrottleModule.forRoot/],
    ['no LockModule', [], [Locked('item')], /Add LockModule.forRoot/],
    ['two policies', [throttles()], [Throttle('write'), Throttle('write')], /twice. Keep one/],
    ['a limit of 0', [throttles({ limit: 0 })], [], /limit must be a whole number from 1/],
    ['an unknown algorithm', [throttles({ algorithm: 'leaky' })], [], /one of token-bucket/],
    ['a TTL in seconds', [locks({ ttlMs: 5 })], [], /ttlMs must be a whole number from 100/],
    [
      'a sliding window past its cap',
      [throttles({ algorithm: 'sliding-window', limit: 10_001 })],
      [],
      /at most 10000. Lower it, or use token-bucket/,
    ],
  ])('for %s', async (_, modules, decorators, message) => {
    const attempt = async () => boot([breakwaterOn(redis), ...modules], decorators);
    await expect(attempt()).rejects.toThrow(message);
  });

  it.each([locks, throttles])('for no Redis beside %p', async (module) => {
    await expect(boot([BreakwaterModule.forRoot({}), module()])).rejects.toThrow(/needs Redis/);
  });

  it.each([locks, throttles])('for no BreakwaterModule beside %p', async (module) => {
    await expect(boot([module()])).rejects.toThrow(/Add BreakwaterModule.forRoot/);
  });
});

describe.each([
  ['Sentinel', startSentinel],
  ['Cluster', startCluster],
])('on %s', (_, start) => {
  let topology;
  beforeAll(async () => (topology = await start()));

  it.each(THROTTLE_ALGORITHMS)('Redis decides the lock and the %s', async (algorithm) => {
    const options = { redis: { ...topology, timeoutMs: 10_000 }, keyPrefix: 'test' };
    const imports = [BreakwaterModule.forRoot(options), locks(), throttles({ algorithm })];
    const { app, http } = await boot(imports, [Throttle('write'), Locked('item')]);
    expect((await http.send('PUT', '/7')).status).toBe(200);
    expect((await http.send('PUT', '/7')).status).toBe(429);
    expect(app.get(Throttles).stats().write).toMatchObject({ roundTrips: 2, withoutRedis: 0 });
    expect(app.get(Locks).stats().item).toMatchObject({ acquired: 1, held: 0 });
  });
});

async function startSentinel() {
  const config = `sentinel monitor main ${redis.host} ${redis.port} 1\n`;
  const { host, port } = await freshRedis({ args: ['--sentinel'], config });
  return { name: 'main', sentinels: [{ host, port }] };
}

/** One node with every slot, which refuses a script across slots as any Cluster does. */
async function startCluster() {
  const config = `cluster-enabled yes\ncluster-port ${await freePort()}\ncluster-announce-ip 127.0.0.1\n`;
  const { host, port, client } = await freshRedis({ config });
  await client.cluster('ADDSLOTSRANGE', 0, 16383);
  await waitFor(async () => (await client.cluster('INFO')).includes('cluster_state:ok'));
  return { cluster: [{ host, port }] };
}
