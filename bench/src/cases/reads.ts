import { closedLoop, type Reply } from '../breakwater.js';
import {
  BENTOCACHE,
  BREAKWATER,
  breakwater,
  CACHE_MANAGER,
  type Contender,
  EMPTY,
  FAST_PATH,
  start,
} from '../contenders.js';
import { readsOf } from '../load.js';
import { compare, race, type Rates, type Runner, verdict } from '../race.js';
import type { Case, Settings } from '../settings.js';
import { withStack } from '../with-stack.js';

/** Longer than any race, so that no contender goes to MySQL in one. */
export const CACHE_TTL_MS = '3600000';

export const hot: Case = {
  name: 'hot',
  title: 'One hot product',
  async run(settings) {
    const contenders = [BREAKWATER, FAST_PATH, EMPTY, BENTOCACHE, CACHE_MANAGER];
    const { rates } = await raceWarm(contenders, ['1'], settings);
    compare(rates, BREAKWATER.name, BENTOCACHE.name, 1.5);
    compare(rates, FAST_PATH.name, BENTOCACHE.name, 1.8);
    printRatiosTo(CACHE_MANAGER, rates);
    printRatiosTo(EMPTY, rates);
  },
};

export const trace: Case = {
  name: 'trace',
  title: 'The trace, warm',
  async run(settings) {
    const contenders = [BREAKWATER, FAST_PATH, BENTOCACHE, CACHE_MANAGER];
    const { rates, peakMb } = await raceWarm(contenders, settings.ids, settings);
    compare(rates, BREAKWATER.name, BENTOCACHE.name);
    compare(rates, FAST_PATH.name, BENTOCACHE.name, 1.8);
    printRatiosTo(CACHE_MANAGER, rates);
    const limit = peakMb.get(BENTOCACHE.name)!;
    for (const { name } of [BREAKWATER, FAST_PATH]) {
      const peak = peakMb.get(name)!;
      verdict(
        `${name}, peak resident`,
        `${peak} MB`,
        `at most bentocache's ${limit}`,
        peak <= limit,
      );
    }
  },
};

export const redisHits: Case = {
  name: 'redis',
  title: 'The trace from Redis, with the local cache off',
  async run(settings) {
    const ours = breakwater('Breakwater, no local cache', { DISABLED_DEFENCES: 'localCache' });
    const { rates } = await raceWarm([ours, CACHE_MANAGER], settings.ids, settings);
    compare(rates, ours.name, CACHE_MANAGER.name);
  },
};

function printRatiosTo(peer: Contender, rates: Rates): void {
  for (const ours of [BREAKWATER, FAST_PATH]) compare(rates, ours.name, peer.name);
}

function raceWarm(
  contenders: Contender[],
  ids: string[],
  settings: Settings,
): Promise<{ rates: Rates; peakMb: Map<string, number> }> {
  const distinct = [...new Set(ids)];
  const products = distinct.reduce((highest, id) => Math.max(highest, Number(id)), 0);
  return withStack({ mysqlUrl: settings.mysqlUrl, products }, async (stack) => {
    const runners: Runner[] = [];
    const bodies = new Set<string>();
    for (const contender of contenders) {
      const instance = await start(stack, contender, { CACHE_TTL_MS });
      const send = (index: number): Promise<Reply> => instance.read(distinct[index]!);
      await closedLoop({ concurrency: 32, count: distinct.length, send });
      bodies.add((await instance.read(1)).text);
      runners.push({ name: contender.name, instance });
    }
    if (bodies.size > 1) throw new Error(`The bodies differ:\n${[...bodies].join('\n')}`);
    const rates = await race(runners, readsOf(ids), settings);
    const peakMb = new Map<string, number>();
    for (const { name, instance } of runners)
      peakMb.set(name, Math.round((await instance.residentBytes('VmHWM')) / 1e6));
    return { rates, peakMb };
  });
}
