import { openLoop, startStack } from '../support/index.js';

const TTL_MS = 3000;
const LIFETIMES = 5;

let stack;

beforeAll(async () => {
  const env = {
    CACHE_TTL_MS: String(TTL_MS),
    CACHE_TTL_JITTER_MS: '0',
    // A busy machine must not be taken for a dead Redis.
    REDIS_TIMEOUT_MS: '10000',
    STALENESS_BOUND_MS: '20000',
  };
  stack = await startStack({ instances: 0, env });
});

/** Reads a product once, and then on two instances for five lifetimes. */
async function readThroughLifetimes(id, env) {
  await stack.removeInstances();
  await stack.redis.call('FLUSHALL');
  await stack.addInstances(2, env);
  await stack.trusted();
  const log = await stack.countQueries();
  expect((await stack.instance().read(id)).detail).toBe('origin');
  const samples = await openLoop({
    send: (n) => stack.instance(n).read(id),
    perSecond: 50,
    durationMs: LIFETIMES * TTL_MS,
  });
  expect(new Set(samples.map(({ status }) => status))).toEqual(new Set([200]));
  return { details: new Set(samples.map(({ detail }) => detail)), loads: await log.loads() };
}

it.each([
  ['logical-expiry', 1],
  ['mutex', 2],
])(
  'under %s, no reader of a hot product waits for MySQL or gets a stale mark',
  async (strategy, id) => {
    const { details, loads } = await readThroughLifetimes(id, { CACHE_STRATEGY: strategy });
    expect(details).toEqual(new Set(['local', 'redis']));

    // Once a lifetime, in its last fifth, by one instance.
    const gapsMs = loads.slice(1).map(({ atMs }, n) => atMs - loads[n].atMs);
    expect(gapsMs.length).toBeGreaterThanOrEqual(LIFETIMES);
    expect(gapsMs.length).toBeLessThanOrEqual(LIFETIMES / 0.8 + 1);
    expect(Math.min(...gapsMs)).toBeGreaterThan(0.6 * TTL_MS);
  },
);

it('without hot keys, its readers do meet its expiry', async () => {
  const { details } = await readThroughLifetimes(3, { DISABLED_DEFENCES: 'hotKeys' });
  expect(details).toContain('stale');
});
