import { THROTTLE_ALGORITHMS } from '../../src/lib/index.js';
import { ADAPTERS } from '../support/host-app.js';
import { freshRedis, HOUR_MS, waitFor } from '../support/index.js';
import { countAdmitted, startThrottledApp } from './throttled-app.js';

let redis;
beforeAll(async () => (redis = await freshRedis()));

describe.each(THROTTLE_ALGORITHMS)('%s', (algorithm) => {
  const largest = algorithm === 'sliding-window' ? 10_000 : 1e9;
  const policies = {
    three: { algorithm, limit: 3, windowMs: HOUR_MS },
    fifty: { algorithm, limit: 50, windowMs: 24 * HOUR_MS },
    brief: { algorithm, limit: 2, windowMs: 1000 },
    largest: { algorithm, limit: largest, windowMs: HOUR_MS },
  };
  let apps;
  beforeAll(async () => {
    apps = await Promise.all(
      ADAPTERS.map((adapter) => startThrottledApp(redis, policies, { adapter })),
    );
  });
  // Otherwise a broken script would pass, on the strength of the fallback.
  afterEach(() => {
    const stats = apps.flatMap(({ throttles }) => Object.values(throttles.stats()));
    if (stats.some(({ withoutRedis }) => withoutRedis > 0)) throw new Error('A script failed');
  });

  it.each(ADAPTERS)('counts down in its headers, then answers 429, on %s', async (adapter) => {
    const { ask } = apps[ADAPTERS.indexOf(adapter)];
    for (const remaining of [2, 1, 0]) {
      const { status, headers } = await ask('three', adapter);
      expect(status).toBe(200);
      expect(headers['ratelimit-policy']).toBe('"three";q=3;w=3600');
      expect(headers.ratelimit).toMatch(new RegExp(`^"three";r=${remaining};t=\\d+$`));
      expect(headers['retry-after']).toBeUndefined();
    }

    const refused = await ask('three', adapter);
    const seconds = Number(refused.headers['retry-after']);
    const expected = algorithm === 'token-bucket' ? 1200 : 3600;
    expect(refused.json()).toMatchObject({ statusCode: 429, error: 'throttled' });
    expect(refused.headers.ratelimit).toBe(`"three";r=0;t=${seconds}`);
    expect(seconds).toBeLessThanOrEqual(expected);
    expect(seconds).toBeGreaterThan(expected - 60);
  });

  it('keeps clients and policies apart', async () => {
    const [{ ask }] = apps;
    expect(await countAdmitted(5, () => ask('three', 'greedy'))).toBe(3);
    expect((await ask('three', 'modest')).status).toBe(200);
    expect((await ask('fifty', 'greedy')).status).toBe(200);
  });

  it('admits exactly the limit when concurrent requests meet it on several instances', async () => {
    expect(await countAdmitted(150, (index) => apps[index % 2].ask('fifty', 'fleet'))).toBe(50);
  });

  it('lets a client that keeps knocking in again when Retry-After said', async () => {
    const knock = () => apps[0].ask('brief', 'knocker');
    const refused = await waitFor(async () => {
      const replies = await Promise.all([knock(), knock(), knock()]);
      return replies.find(({ status }) => status === 429);
    });
    const promisedAt = performance.now() + refused.headers['retry-after'] * 1000 + 2;

    let lastRefusedAt = 0;
    await waitFor(async () => {
      const askedAt = performance.now();
      const { status } = await knock();
      if (status === 429) lastRefusedAt = askedAt;
      return status === 200;
    });
    expect(lastRefusedAt).toBeLessThan(promisedAt);
  });

  it('counts under the largest limit', async () => {
    const { headers } = await apps[0].ask('largest', 'large');
    const remaining = Number(/r=(\d+);/.exec(headers.ratelimit)[1]);
    expect(headers['ratelimit-policy']).toBe(`"largest";q=${largest};w=3600`);
    expect(remaining).toBeLessThan(largest);
    expect(remaining).toBeGreaterThanOrEqual(largest * 0.99 - 1);
  });

  it('goes on counting when Redis has lost its scripts', async () => {
    await apps[0].ask('three', 'forgetful');
    await redis.client.script('FLUSH');
    expect(await countAdmitted(5, () => apps[0].ask('three', 'forgetful'))).toBe(2);
  });

  it("leaves Redis only keys that expire within the window, and no client's name", async () => {
    await countAdmitted(5, () => apps[0].ask('three', 'secret-api-key'));
    const keys = await redis.client.keys(`test:v1:throttle:three:${algorithm}:*`);
    const lifetimes = await Promise.all(keys.map((key) => redis.client.pttl(key)));
    expect(keys.join()).not.toContain('secret');
    expect(Math.min(...lifetimes)).toBeGreaterThan(0);
    expect(Math.max(...lifetimes)).toBeLessThanOrEqual(HOUR_MS + 1);
    expect(keys.length).toBeGreaterThan(0);
  });
});

it('holds a token bucket to its burst, whatever its limit', async () => {
  const { ask } = await startThrottledApp(redis, {
    small: { limit: 100, burst: 4, windowMs: 240 * HOUR_MS },
  });
  expect(await countAdmitted(10, () => ask('small', 'bursty'))).toBe(4);
});

it('neither counts nor sets headers when switched off', async () => {
  const policies = { one: { limit: 1, windowMs: HOUR_MS } };
  const { ask } = await startThrottledApp(redis, policies, {
    breakwater: { disable: ['throttle'] },
  });
  expect(await countAdmitted(5, () => ask('one', 'free'))).toBe(5);
  expect((await ask('one', 'free')).headers.ratelimit).toBeUndefined();
});
