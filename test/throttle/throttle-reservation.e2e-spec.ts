import { Clock } from '../../src/lib/support/clock.js';
import { freshRedis, HOUR_MS, waitFor } from '../support/index.js';
import { isAdmitted, startThrottledApp } from './throttled-app.js';

const policies = {
  huge: { limit: 1_200_000, windowMs: 60_000 },
  large: { limit: 10_000, windowMs: 100_000 },
  small: { limit: 100, windowMs: HOUR_MS },
};
const TOKENS_PER_MS = 0.1;
const from = (client) => ({ headers: { 'x-client': client } });

let redis, apps, one, other;
/** The instances' clock, which stands still so that reservations expire when a test says. */
let now = 0;

beforeAll(async () => {
  redis = await freshRedis();
  apps = await Promise.all([1, 2].map(() => startThrottledApp(redis, policies)));
  for (const { app } of apps) app.get(Clock).now = () => now;
  [one, other] = apps.map(({ throttles }) => throttles.named('large'));
});

async function askInTurn(throttle, client, count) {
  let admitted = 0;
  for (let i = 0; i < count; i++) admitted += await isAdmitted(throttle, from(client));
  return admitted;
}

async function askTogether(throttle, client, count) {
  const asked = Array.from({ length: count }, () => isAdmitted(throttle, from(client)));
  return (await Promise.all(asked)).filter(Boolean).length;
}

async function scriptsRunDuring(work) {
  await redis.client.config('RESETSTAT');
  await work();
  const calls = (await redis.client.info('commandstats')).matchAll(/cmdstat_eval\w*:calls=(\d+)/g);
  return [...calls].reduce((sum, [, count]) => sum + Number(count), 0);
}

it('admits a busy client with few round trips', async () => {
  const scripts = await scriptsRunDuring(async () => {
    expect(await askInTurn(one, 'busy', 2000)).toBe(2000);
  });
  expect(scripts).toBeLessThan(40);
});

it('lets the batches of a very busy client grow with its limit', async () => {
  const scripts = await scriptsRunDuring(async () => {
    expect(await askInTurn(apps[0].throttles.named('huge'), 'very busy', 30_000)).toBe(30_000);
  });
  expect(scripts).toBeLessThan(20);
});

it('shares refills between concurrent requests', async () => {
  const scripts = await scriptsRunDuring(async () => {
    expect(await askTogether(one, 'crowd', 500)).toBe(500);
  });
  expect(scripts).toBe(2);
});

it('admits synchronously from a reservation, with both headers', async () => {
  await askInTurn(one, 'quick', 2);
  const headers = {};
  const response = { header: (name, value) => (headers[name] = value) };
  expect(one.admitNow(from('quick'), response)).toBe(true);
  expect(headers).toEqual({
    'ratelimit-policy': '"large";q=10000;w=100',
    ratelimit: expect.stringMatching(/^"large";r=989\d;t=1$/),
  });
});

it.each(['large', 'small'])('charges nothing when it cannot admit at once (%s)', async (name) => {
  const throttle = apps[0].throttles.named(name);
  const before = throttle.stats();
  const response = { header: jest.fn() };
  expect(throttle.admitNow(from('stranger'), response)).toBe(false);
  expect(response.header).not.toHaveBeenCalled();
  expect(throttle.stats()).toEqual(before);
});

it('does not spend a reservation that has expired', async () => {
  await askInTurn(one, 'late', 2);
  now += 1000;
  expect(one.admitNow(from('late'), { header: jest.fn() })).toBe(false);
});

it('reserves nothing for a slow client', async () => {
  const scripts = await scriptsRunDuring(async () => {
    for (let i = 0; i < 5; i++, now += 1000) await askInTurn(one, 'slow', 1);
  });
  await askInTurn(one, 'slow', 1);
  expect(scripts).toBe(5);
  expect(one.admitNow(from('slow'), { header: jest.fn() })).toBe(false);
});

it('reserves nothing from a bucket that is half empty', async () => {
  await askTogether(other, 'heavy', 9000);
  await askInTurn(one, 'heavy', 2);
  expect(one.admitNow(from('heavy'), { header: jest.fn() })).toBe(false);
});

it('admits no more across instances than one bucket would', async () => {
  const startedAt = performance.now();
  let admitted = 0;
  for (let round = 0; round < 12; round++) {
    const counts = await Promise.all([one, other].map((each) => askTogether(each, 'fleet', 500)));
    admitted += counts[0] + counts[1];
  }
  expect(admitted).toBeGreaterThanOrEqual(9900);
  expect(admitted).toBeLessThanOrEqual(10_000 + (performance.now() - startedAt) * TOKENS_PER_MS);
});

it('does not add reserved tokens to a bucket that has filled up again', async () => {
  await redis.client.flushall();
  await askInTurn(one, 'hoarder', 64);
  await waitFor(async () => (await redis.client.dbsize()) === 0);

  let reserved = 0;
  while (one.admitNow(from('hoarder'), { header: () => undefined })) reserved++;
  const { headers } = await apps[1].ask('large', 'hoarder');
  const inRedis = 1 + Number(/r=(\d+)/.exec(headers.ratelimit)[1]);
  expect(reserved).toBeGreaterThan(0);
  expect(reserved + inRedis).toBeLessThanOrEqual(10_000);
});
