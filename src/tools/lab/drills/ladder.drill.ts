import type { Defence } from '../../../lib/support/defences.js';
import { tabulate } from '../charts/chart.js';
import { checkOf, type Drill } from '../drill.js';
import { figure } from '../format.js';
import type { Variant } from '../lab.js';
import { requireFewErrors } from '../../scenarios/index.js';
import { describeGain, type Effect } from './gains.js';
import { MIX, mixedWorkload } from './mixed-workload.js';

const TTL_MS = 3500;
const JITTER_MS = 2000;

/** The defences that a rung switches on, and what they can do to this workload's figures. */
type Rungs = Record<string, { adds: Defence[]; effects: Effect[] }>;

const SAVES: Effect[] = ['fewer queries'];
const CACHES: Effect[] = ['fewer queries', 'more stale answers'];
const INVALIDATES: Effect[] = ['fewer stale answers', 'more queries'];

const RUNGS: Rungs = {
  'No cache': { adds: [], effects: [] },
  '+ Redis with a TTL': { adds: ['cache'], effects: CACHES },
  '+ Delete after a write': { adds: ['invalidation'], effects: INVALIDATES },
  '+ Absent markers': { adds: ['cacheAbsent'], effects: SAVES },
  '+ Bloom filter': { adds: ['bloomFilter'], effects: SAVES },
  '+ Single flight': { adds: ['singleFlight'], effects: SAVES },
  '+ Lease': { adds: ['lease', 'leaseCheck'], effects: SAVES },
  '+ Outbox and log': { adds: ['outbox', 'logCheck', 'heartbeat'], effects: INVALIDATES },
  '+ Jitter': { adds: ['jitter'], effects: SAVES },
  '+ Local cache': { adds: ['localCache'], effects: SAVES },
  '+ Gate': { adds: ['gate', 'batching', 'serveStale'], effects: SAVES },
  '+ Hot-key refresh': { adds: ['hotKeys'], effects: SAVES },
};

const QUICK_RUNGS: Rungs = {
  'No cache': { adds: [], effects: [] },
  '+ Redis with a TTL': { adds: ['cache'], effects: CACHES },
  '+ Invalidation': {
    adds: ['invalidation', 'leaseCheck', 'outbox', 'logCheck', 'heartbeat'],
    effects: INVALIDATES,
  },
  '+ Penetration, breakdown': {
    adds: ['cacheAbsent', 'bloomFilter', 'singleFlight', 'lease', 'hotKeys'],
    effects: SAVES,
  },
  '+ Avalanche': {
    adds: ['jitter', 'localCache', 'gate', 'batching', 'serveStale'],
    effects: SAVES,
  },
};

export const ladder: Drill = {
  name: 'ladder',
  title: 'The ladder: one defence at a time',
  problem:
    'Without a cache, MySQL answers every read. With a simple cache, readers get old values. ' +
    'Each rung of this ladder adds a defence to the rung before it, and runs the same traffic.',
  guide: 'README',
  async run(lab) {
    const load = lab.size(
      { perSecond: 300, crowd: 60, budget: 100, durationMs: 4000 },
      { perSecond: 75, crowd: 15, budget: 30, durationMs: 4000 },
    );
    const env = {
      ORIGIN_MAX_QPS: String(load.budget),
      CACHE_TTL_JITTER_MS: String(JITTER_MS),
      STALENESS_BOUND_MS: String(MIX.boundMs),
      SECOND_DELETE_DELAY_MS: '200',
    };
    const rungs = lab.size(RUNGS, QUICK_RUNGS);
    const trials = await lab.compare(
      { instances: 2, proxied: true, env },
      variantsOf(rungs),
      (stack) => mixedWorkload(stack, lab.settings, load),
    );

    const rows = trials.map((rung, n) => ({
      ...rung,
      note: n > 0 ? describeGain(trials[n - 1]!, rung, rungs[rung.label]!.effects) : undefined,
    }));
    const table = tabulate(rows, {
      queries: 'MySQL queries',
      errors: 'Errors',
      p99Ms: 'p99, ms',
      stale: 'Stale answers',
    });
    const [noCache, ttlOnly] = trials;
    const top = { ...trials.at(-1)!, label: 'Every defence' };
    requireFewErrors(top.errors, top.reads);
    return {
      method:
        `Two warm instances get ${load.perSecond} requests a second for ${load.durationMs / 1000} ` +
        `s: ${MIX.writeShare * 100}% writes, ${MIX.missingShare * 100}% missing ids, the rest ` +
        `reads of the workload. Once a second a product changes and ${load.crowd} readers ask for ` +
        `it together. Redis is cut off for ${MIX.outageMs} ms. MySQL’s replies take ` +
        `${MIX.mysqlDelayMs} ms more, its budget is ${load.budget} queries a second, and entries last ` +
        `${TTL_MS / 1000} s on average. An answer is stale if it is unmarked and lacks a write ` +
        `confirmed over ${MIX.boundMs / 1000} s earlier. A rung with no clear change guards ` +
        'against a failure that this mix lacks, or that a lower rung already stops. Each rung ' +
        'is run once, so its errors and its p99 may differ from the next rung’s by chance.',
      table,
      charts: [
        {
          kind: 'bars',
          name: 'ladder',
          title: 'From no cache to every defence',
          subtitle: `The same ${figure(top.reads)} reads, with writes and a Redis outage, at each rung`,
          ...table,
        },
      ],
      checks: [
        checkOf(noCache, top, 'queries', {
          figure: 'Queries at MySQL',
          limit: Math.floor(top.reads / 2),
          defence: 'everyDefence',
          failure: (n) => `With no cache, ${figure(top.reads)} reads cost MySQL ${n} queries.`,
        }),
        checkOf(ttlOnly, top, 'stale', {
          figure: 'Stale answers',
          limit: 0,
          defence: 'everyDefence',
          failure: (n) =>
            `With only Redis and a TTL, ${n} of ${figure(top.reads)} reads got an old value.`,
        }),
      ],
      alsoExplain: Object.values(RUNGS).flatMap(({ adds }) => adds),
    };
  },
};

/** Each rung switches off what the rungs above it add. */
function variantsOf(rungs: Rungs): Variant[] {
  return Object.keys(rungs).map((label, n) => {
    const off = Object.values(rungs)
      .slice(n + 1)
      .flatMap(({ adds }) => adds);
    // Jitter is added to the TTL. It should not gain merely by keeping entries longer.
    const ttlMs = off.includes('jitter') ? TTL_MS : TTL_MS - JITTER_MS / 2;
    return { label, off, env: { CACHE_TTL_MS: String(ttlMs) } };
  });
}
