import { join } from 'node:path';
import { createBreakwaterTables, installTriggers } from '../../../dist/src/lib/index.js';
import { type Env, idsFrom, type Instance, type Stack, STRONG } from '../breakwater.js';
import type { Timing } from '../calls/app.js';
import { entities, KEYS, seed, type ValueName, VALUES } from '../calls/values.js';
import { keepBusy, measureRate } from '../load.js';
import { atLeast, compare, type Rates, takeTurns } from '../race.js';
import { connect } from '../servers.js';
import type { Case, Settings } from '../settings.js';
import { withStack } from '../with-stack.js';
import { CACHE_TTL_MS } from './reads.js';

const APP = join(import.meta.dirname, '../calls/app.js');
const WAYS = ['Cacheable', 'getOrLoad', 'CacheService'];
const LAYERS = ['a local hit', 'a Redis hit', 'a strong hit', 'a miss'] as const;
type Layer = (typeof LAYERS)[number];

/** A decorated method's rate, against bentocache's. */
const TARGETS: Partial<Record<`${Layer} ${ValueName}`, number>> = {
  'a local hit entity': 2,
  'a local hit list': 2,
  'a miss entity': 1,
};

/** There are many races, so each has fewer rounds. Only a process's first needs a long warm-up. */
const brief = (settings: Settings, value: ValueName): Settings => ({
  ...settings,
  rounds: Math.ceil(settings.rounds / 2),
  warmUpSeconds: value === 'entity' ? 8 : 1,
});

export const calls: Case = {
  name: 'calls',
  title: 'Each way to cache, with 32 callers',
  async run(settings) {
    for (const layer of LAYERS) {
      await withTables(settings, async (stack) => {
        const start = (env: Env): Promise<Instance> =>
          stack.addInstance(
            { CACHE_TTL_MS, TIERS: layer === 'a Redis hit' ? 'redis' : 'both', ...env },
            APP,
          );
        const [ours, bento] = [await start({}), await start({ CACHE: 'bentocache' })];
        for (const [value, { title }] of Object.entries(VALUES)) {
          console.log(`  ${layer}, ${title}`);
          await raceCalls(
            layer,
            value as ValueName,
            [ours, bento],
            brief(settings, value as ValueName),
          );
        }
        for (const ADAPTER of ['fastify', 'express']) {
          await stack.removeInstances();
          const both = [await start({ ADAPTER }), await start({ ADAPTER, CACHE: 'bentocache' })];
          for (const value of ['entity', 'list'] as const) {
            console.log(`  ${layer}, ${VALUES[value].title}, over HTTP on ${ADAPTER}`);
            await raceRoutes(layer, value, both, brief(settings, value));
          }
        }
      });
    }
  },
};

function withTables({ mysqlUrl }: Settings, work: (stack: Stack) => Promise<void>): Promise<void> {
  return withStack({ mysqlUrl, products: 0 }, async (stack) => {
    const dataSource = await connect(stack.database.url, { entities, synchronize: true });
    await seed(dataSource);
    await createBreakwaterTables(dataSource);
    await installTriggers(dataSource, ['shops', 'items']);
    await dataSource.destroy();
    await work(stack);
  });
}

/** bentocache has no strong reads, so those are compared with the query. */
async function raceCalls(
  layer: Layer,
  value: ValueName,
  [ours, bento]: Instance[],
  settings: Settings,
): Promise<void> {
  const isStrong = layer === 'a strong hit';
  const runners = [
    ...WAYS.map((name) => ({ name, way: isStrong ? `${name}-strong` : name, instance: ours! })),
    ...(isStrong ? [] : [{ name: 'bentocache', way: 'getOrSet', instance: bento! }]),
    { name: 'the query', way: 'query', instance: bento! },
  ];
  const cpuMs: Rates = new Map(runners.map(({ name }) => [name, []]));
  const rates = await takeTurns(runners, settings, async ({ name, way, instance }, seconds) => {
    const keys = layer === 'a miss' || way === 'query' ? 'new' : 'few';
    const reply = await instance.http.get(
      `/time/${way}/${value}?seconds=${seconds / 2}&keys=${keys}`,
    );
    if (reply.status !== 200) throw new Error(`${name} failed: ${reply.text}`);
    cpuMs.get(name)!.push(reply.json<Timing>().cpuMs);
    return reply.json<Timing>().perSecond;
  });
  for (const way of WAYS) {
    const target = way === 'Cacheable' ? TARGETS[`${layer} ${value}`] : undefined;
    compare(rates, way, isStrong ? 'the query' : 'bentocache', target);
  }
  if (layer === 'a local hit' && value === 'rows') {
    const savings = cpuMs.get('the query')!.map((ms, at) => ms / cpuMs.get('Cacheable')![at]!);
    atLeast("the query's CPU / that of Cacheable", savings.slice(1), 2);
  }
}

let newKey = KEYS;

async function raceRoutes(
  layer: Layer,
  value: ValueName,
  [ours, bento]: Instance[],
  settings: Settings,
): Promise<void> {
  const runners = [
    { name: 'Cached', instance: ours! },
    { name: 'bentocache, which is never strong', instance: bento! },
  ];
  if (layer !== 'a strong hit') runners[1]!.name = 'bentocache';
  const pathOf = (key: number): string => `/routes/${value}/${key}`;
  const headers = layer === 'a strong hit' ? STRONG : undefined;
  const rates = await takeTurns(runners, settings, async ({ instance }, seconds) => {
    if (layer !== 'a miss')
      return measureRate(instance, { paths: idsFrom(0, KEYS).map(pathOf), headers }, seconds);
    const request = () => ({ method: 'GET', path: pathOf(newKey++) });
    const { samples, tookSeconds } = await keepBusy(instance, request, seconds);
    if (samples.some(({ status }) => status !== 200)) throw new Error('Some requests failed');
    return samples.length / tookSeconds;
  });
  compare(rates, runners[0]!.name, runners[1]!.name);
}
