import { openLoop, PATIENT, startStack } from '../support/index.js';

const TTL_MS = 3000;
const LIFETIMES = 5;
const SETTINGS = {
  'logical-expiry': { CACHE_STRATEGY: 'logical-expiry' },
  mutex: { CACHE_STRATEGY: 'mutex' },
  'no hot keys': { DISABLED_DEFENCES: 'hotKeys' },
};

const stacks = {};

// All fleets start first, so that no start disturbs a fleet that is being read.
beforeAll(async () => {
  const env = {
    ...PATIENT,
    CACHE_TTL_MS: String(TTL_MS),
    CACHE_TTL_JITTER_MS: '0',
    STALENESS_BOUND_MS: '20000',
  };
  for (const [name, own] of Object.entries(SETTINGS)) {
    stacks[name] = await startStack({ instances: 2, env: { ...env, ...own } });
  }
});

/** Reads a product once, and then on two instances for five lifetimes. */
async function readThroughLifetimes(stack) {
  const log = await stack.countQueries();
  expect((await stack.instance().read(1)).detail).toBe('origin');
  const samples = await openLoop({
    send: (n) => stack.instance(n).read(1),
    perSecond: 50,
    durationMs: LIFETIMES * TTL_MS,
  });
  expect(new Set(samples.map(({ status }) => status))).toEqual(new Set([200]));
  return { details: new Set(samples.map(({ detail }) => detail)), loads: await log.loads() };
}

it.concurrent.each(['logical-expiry', 'mutex'])(
  'under %s, no reader of a hot product waits for MySQL or gets a stale mark',
  async (strategy) => {
    const { details, loads } = await readThroughLifetimes(stacks[strategy]);
    expect(details).toEqual(new Set(['local', 'redis']));

    // Once a lifetime, in its last fifth, by one instance.
    const gapsMs = loads.slice(1).map(({ atMs }, n) => atMs - loads[n].atMs);
    expect(gapsMs.length).toBeGreaterThanOrEqual(LIFETIMES);
    expect(gapsMs.length).toBeLessThanOrEqual(LIFETIMES / 0.8 + 1);
    expect(Math.min(...gapsMs)).toBeGreaterThan(0.6 * TTL_MS);
  },
);

it.concurrent('without hot keys, its readers do meet its expiry', async () => {
  const { details } = await readThroughLifetimes(stacks['no hot keys']);
  expect(details).toContain('stale');
});
