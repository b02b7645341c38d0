import { Logger } from '@nestjs/common';
import { THROTTLE_ALGORITHMS } from '../../src/lib/index.js';
import { REMEMBERED_CLIENTS } from '../../src/lib/throttle/clients.js';
import { ADAPTERS, whileFull } from '../support/host-app.js';
import { atEndOfFile, freshRedis, HOUR_MS, TcpProxy, waitFor } from '../support/index.js';
import { countAdmitted, isAdmitted, startThrottledApp } from './throttled-app.js';

const policies = Object.fromEntries(
  THROTTLE_ALGORITHMS.map((algorithm) => [algorithm, { algorithm, limit: 5, windowMs: HOUR_MS }]),
);

let redis, proxy, host;
beforeAll(async () => {
  redis = await freshRedis();
  proxy = await TcpProxy.start(redis.url);
  atEndOfFile(() => proxy.stop());
  host = await startThrottledApp(proxy, { ...policies, brief: { limit: 1, windowMs: 1000 } });
});
afterEach(async () => {
  jest.restoreAllMocks();
  proxy.restore();
  await host.redisIsUp();
});

describe.each(THROTTLE_ALGORITHMS)('%s', (policy) => {
  const admittedOf = (count, client) => countAdmitted(count, () => host.ask(policy, client));

  it('goes on from the last known remainder while Redis is gone, and says so once', async () => {
    await admittedOf(3, 'cut-off');
    const warn = jest.spyOn(Logger.prototype, 'warn');
    proxy.cut();

    expect(await admittedOf(10, 'cut-off')).toBe(2);
    expect(await admittedOf(10, 'newcomer')).toBe(5);
    expect(warn.mock.calls.filter(([line]) => line.includes('per instance'))).toHaveLength(1);

    proxy.restore();
    await host.redisIsUp();
    const { roundTrips } = host.throttles.stats()[policy];
    await admittedOf(1, 'cut-off');
    expect(host.throttles.stats()[policy].roundTrips).toBe(roundTrips + 1);
  });

  it('keeps the limit, and adds no key, while Redis is full', async () => {
    await redis.client.flushall();
    await admittedOf(3, 'crowded-out');
    await whileFull(redis, async () => {
      expect(await admittedOf(10, 'crowded-out')).toBe(2);
      expect(await admittedOf(10, 'latecomer')).toBe(5);
    });
    expect(await redis.client.dbsize()).toBe(1);
  });
});

it('lets a client in again by itself while Redis stays gone', async () => {
  proxy.cut();
  const statusIs = (status) => async () => (await host.ask('brief', 'patient')).status === status;
  await waitFor(statusIs(429));
  expect(await waitFor(statusIs(200))).toBe(true);
});

it('answers, and keeps the limit, when the link to Redis goes silent', async () => {
  const { ask } = await startThrottledApp(proxy, policies, { breakwater: { redisTimeoutMs: 200 } });
  proxy.silence();
  expect(await countAdmitted(10, () => ask('token-bucket', 'unheard'))).toBe(5);
});

it('remembers a bounded number of addresses, and keeps the one that is knocking', async () => {
  const throttle = host.throttles.named('token-bucket');
  const knock = () => isAdmitted(throttle, { headers: {}, ip: '192.0.2.1' });
  proxy.cut();

  let knocksAdmitted = 0;
  for (let i = 0; i < REMEMBERED_CLIENTS * 1.5; i++) {
    await isAdmitted(throttle, { headers: {}, ip: `2001:db8:${i.toString(16)}::1` });
    if (i % 100 === 0) knocksAdmitted += await knock();
  }
  expect(throttle.stats().clients).toBe(REMEMBERED_CLIENTS);
  expect(knocksAdmitted).toBe(5);
});

it('leaves nothing in Redis once many addresses have gone quiet', async () => {
  await redis.client.flushall();
  const throttle = host.throttles.named('brief');
  const { roundTrips } = throttle.stats();
  const requests = Array.from({ length: 500 }, (_, i) => ({ headers: {}, ip: `2001:db8:${i}::1` }));
  await Promise.all(requests.map((request) => isAdmitted(throttle, request)));

  expect(throttle.stats().roundTrips).toBe(roundTrips + 500);
  await waitFor(async () => (await redis.client.keys('*')).length === 0);
});

describe.each(ADAPTERS)('X-Forwarded-For on %s', (adapter) => {
  async function admittedOf(trustProxy, forwardedFor) {
    await redis.client.flushall();
    const { http } = await startThrottledApp(redis, policies, { adapter, trustProxy });
    return countAdmitted(20, (i) =>
      http.get('/token-bucket', { 'x-forwarded-for': forwardedFor(i) }),
    );
  }

  it('earns nothing when no proxy is trusted', async () => {
    expect(await admittedOf(false, (i) => `192.0.2.${i}`)).toBe(5);
  });

  it('earns nothing ahead of what a trusted proxy added', async () => {
    expect(await admittedOf('127.0.0.1', (i) => `192.0.2.${i}, 198.51.100.7`)).toBe(5);
  });

  it('tells clients apart behind a trusted proxy', async () => {
    expect(await admittedOf('127.0.0.1', (i) => `192.0.2.${i % 2}`)).toBe(10);
  });
});
