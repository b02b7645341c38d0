import { setTimeout as sleep } from 'node:timers/promises';
import { CacheRegistry, Heartbeat, invalidateEverything } from '../../src/lib/index.js';
import { detailOf, startApp } from '../support/app.js';
import { productKey } from '../support/freshness.js';
import { eventually, QueryLog, waitFor } from '../support/index.js';
import { DataSource } from 'typeorm';

/** A busy machine must not be taken for a dead Redis. */
const PATIENT = { REDIS_TIMEOUT_MS: '10000', STALENESS_BOUND_MS: '20000' };
const RANKINGS = 'breakwater:v3:hot:product';

async function start(env = {}, { database, redis } = {}) {
  const app = await startApp({ env: { ...PATIENT, ...env }, database, redis });
  const cache = app.nest.get(CacheRegistry).get('product');
  const epoch = () => app.nest.get(Heartbeat).state.epoch;
  return {
    ...app,
    cache,
    epoch,
    /** Enough reads to keep the keys hot for half a minute. */
    async heat(ids, reads = 2000) {
      await cache.getMany(ids);
      for (const id of ids) await cache.getMany(Array(reads).fill(id));
    },
    /** It loads nothing. */
    holds: (ids) => cache.peekAll(ids) !== undefined,
  };
}

describe('a fleet', () => {
  const HOT = ['1', '2', '3'];
  let first, second, log;

  beforeAll(async () => {
    first = await start();
    log = await QueryLog.start(first.database);
  });
  afterAll(() => Promise.all([first.nest.close(), second.nest.close()]));

  it('gives a new instance local copies of the hot set, with no read and no load', async () => {
    await first.heat(HOT);
    await first.cache.get('4');
    await log.reset();
    second = await start({}, first);
    await waitFor(() => second.cache.stats().local.entries >= HOT.length);
    expect(Object.values(second.cache.stats().reads).filter(Boolean)).toEqual([]);
    expect([second.holds(HOT), second.holds(['4'])]).toEqual([true, false]);
    expect(await log.loads()).toEqual([]);
    expect(detailOf(await second.reader.get('/products/1'))).toBe('local');
  });

  it('ranks first the key that is read most in sum, though it leads nowhere', async () => {
    await Promise.all([first.heat(['5'], 9000), second.heat(['6'], 9000)]);
    await Promise.all([first.heat(['7'], 7000), second.heat(['7'], 7000)]);
    await waitFor(() =>
      [first, second].every(({ cache }) => cache.hotKeys.stats().keys[0].key === '7'),
    );
    expect(await first.redis.client.pttl(RANKINGS)).toBeGreaterThan(0);
  });

  it.each([
    ['FLUSHALL took the ranking too', () => first.redis.client.flushall()],
    ['a new epoch', () => invalidateEverything(first.nest.get(DataSource))],
  ])('warms the hot set in batches after %s', async (_, empty) => {
    await first.heat(HOT);
    const entries = () => first.redis.client.mget(HOT.map((id) => productKey('entry', id)));
    const before = await entries();
    await log.reset();
    await empty();
    await waitFor(async () => (await entries()).every((entry) => entry && !before.includes(entry)));
    await waitFor(() => first.epoch() === second.epoch() && first.holds(HOT) && second.holds(HOT));
    const loads = await log.loads();
    expect(loads.length).toBeGreaterThan(0);
    expect(loads.length).toBeLessThanOrEqual(8);
  });

  it('asks Redis only every few seconds about a hot key that is far from expiry', async () => {
    const monitor = await first.redis.client.monitor();
    const commands = [];
    monitor.on('monitor', (_time, args) => commands.push(args.join(' ')));
    const began = performance.now();
    // Each instance renews its ranking once in four ticks.
    await waitFor(() => commands.filter((line) => line.startsWith(`HSET ${RANKINGS}`)).length > 4);
    monitor.disconnect();
    // Two instances, which each look twice: for the entry's lifetime, and for a local copy.
    const allowed = 4 * Math.ceil((performance.now() - began) / 5000);
    const lookups = commands.filter((line) => line === `GET ${productKey('entry', 1)}`);
    expect(lookups.length).toBeLessThanOrEqual(allowed);
  });

  it('outlasts garbage in place of the rankings', async () => {
    const { client } = first.redis;
    await client.set(RANKINGS, 'garbage');
    await waitFor(async () => (await client.type(RANKINGS)) === 'hash');
    await client.hset(RANKINGS, 'a', 'garbage', 'b', `${Date.now()} {"rates":7}`);
    await waitFor(async () => !(await client.hexists(RANKINGS, 'a')));
    await eventually(() => {
      for (const { cache } of [first, second]) {
        expect(cache.hotKeys.stats()).toMatchObject({ scope: 'fleet' });
        expect(cache.hotKeys.stats().keys.map(({ key }) => key)).toContain('5');
      }
    });
  });
});

describe('with a TTL of a second', () => {
  const SHORT = { CACHE_TTL_MS: '1000', CACHE_TTL_JITTER_MS: '0' };

  it('reloads a hot key once a lifetime, and no cold, missing or deleted one', async () => {
    const app = await start(SHORT);
    const log = await QueryLog.start(app.database);
    await app.cache.get('2');
    await app.heat(['1', '3', '9999']);
    await app.database.query('DELETE FROM products WHERE id = 3');
    await log.reset();

    const began = performance.now();
    await waitFor(() => app.cache.stats().refreshed >= 5);
    const loads = (await log.loads()).map(({ sql }) => /IN \((.*?)\)/.exec(sql)[1].match(/\d+/g));
    const lifetimes = (performance.now() - began) / 800;
    expect(new Set(loads.flat())).toEqual(new Set(['1', '3']));
    expect(loads.filter((ids) => ids.includes('1')).length).toBeLessThanOrEqual(lifetimes + 1);
    expect(await app.redis.client.keys('*{product:3}')).not.toContainEqual(
      expect.stringMatching(/entry|absent/),
    );
  });

  it.each(['hotKeys', 'cache'])('does nothing with %s switched off', async (defence) => {
    const app = await start({ ...SHORT, DISABLED_DEFENCES: defence });
    await app.heat(['1']);
    await sleep(1200);
    expect(app.cache.stats().refreshed).toBe(0);
    expect(app.cache.hotKeys.stats().keys).toEqual([]);
  });
});
