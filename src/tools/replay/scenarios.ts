import { setTimeout as sleep } from 'node:timers/promises';
import { checkFreshness } from '../chaos/checks/freshness.js';
import { now, outcomeOf } from '../chaos/history.js';
import { Recorder } from '../chaos/recorder.js';
import {
  closedLoop,
  mostInAnySecond,
  openLoop,
  productsLoaded,
  type Stack,
  summarise,
} from '../rig/index.js';
import { answered, atLeast, atMost, noted, type Scenario } from './scenario.js';

const wholeTrace: Scenario = {
  name: 'whole-trace',
  title: 'every request of the trace, 16 at a time, on 2 instances',
  stack: { instances: 2 },
  async run(stack, trace) {
    const log = await stack.countQueries();
    const samples = await closedLoop({
      concurrency: 16,
      count: trace.length,
      send: (index) => stack.instance(index).read(trace.next()),
    });
    const summary = summarise(samples);
    return [
      ...answered(summary, 100),
      ...Object.entries(summary.details).map(([layer, count]) => noted(`from ${layer}`, count)),
      noted('loads at MySQL', (await log.loads()).length),
      noted('p99', summary.p99Ms, ' ms'),
    ];
  },
};

const coldProduct: Scenario = {
  name: 'cold-product',
  title: '300 concurrent reads of one cold product, on 3 instances',
  stack: { instances: 3, products: 100 },
  async run(stack) {
    const crowd = { concurrency: 300, count: 300 };
    // With their connections already open, the reads arrive together.
    await closedLoop({ ...crowd, send: (index) => stack.instance(index).http.get('/health/live') });
    const log = await stack.countQueries();
    const samples = await closedLoop({ ...crowd, send: (index) => stack.instance(index).read(7) });
    return [
      ...answered(summarise(samples), 100),
      atMost('loads at MySQL', (await log.loads()).length, 1),
    ];
  },
};

const MISSING_IDS = 10_000;

const missingIds: Scenario = {
  name: 'missing-ids',
  title: '10,000 different missing ids, on 2 instances',
  stack: { instances: 2 },
  async run(stack, trace) {
    const log = await stack.countQueries();
    const samples = await closedLoop({
      concurrency: 16,
      count: MISSING_IDS,
      send: (index) => stack.instance(index).read(trace.highestId + 1 + index),
    });
    const loads = await log.loads();
    return [
      atLeast('answered 404', summarise(samples).statuses[404] ?? 0, MISSING_IDS),
      atMost('ids that reached MySQL', productsLoaded(loads).length, 30),
      noted('loads at MySQL', loads.length),
    ];
  },
};

const coldStart: Scenario = {
  name: 'cold-start',
  title: 'the first 30,000 requests, 64 at a time, on 2 cold instances',
  stack: { instances: 2 },
  async run(stack, trace) {
    const ids = Array.from({ length: 30_000 }, () => trace.next());
    const products = new Set(ids).size;
    const log = await stack.countQueries();
    const samples = await closedLoop({
      concurrency: 64,
      count: ids.length,
      send: (index) => stack.instance(index).read(ids[index]!),
    });
    return [
      ...answered(summarise(samples), 100),
      noted('different products', products),
      atMost('loads at MySQL', (await log.loads()).length, Math.floor(products / 4)),
    ];
  },
};

/** Fifteen seconds' worth, each read once. */
const COLD_PRODUCTS = 12_000;

const originLimit: Scenario = {
  name: 'origin-limit',
  title: 'ORIGIN_MAX_QPS=100, 3 instances, Redis dead, 800 cold reads/s',
  stack: { instances: 3, products: COLD_PRODUCTS, env: { ORIGIN_MAX_QPS: '100' } },
  async run(stack) {
    const log = await stack.countQueries();
    await stack.redis.kill();
    const samples = await openLoop({
      perSecond: 800,
      count: COLD_PRODUCTS,
      send: (index) => stack.instance(index).read(index + 1),
    });
    const summary = summarise(samples);
    return [
      atMost('product queries in the busiest second', mostInAnySecond(await log.reads()), 110),
      ...answered(summary, 99),
      noted('p99', summary.p99Ms, ' ms'),
    ];
  },
};

const PER_SECOND = 1000;

const redisFaults: Scenario = {
  name: 'redis-faults',
  title: 'the trace at 1,000 requests/s on 2 instances; Redis frozen, killed, flushed',
  stack: { instances: 2 },
  async run(stack, trace) {
    const log = await stack.countQueries();
    const [samples] = await Promise.all([
      openLoop({
        perSecond: PER_SECOND,
        count: trace.length,
        send: (index) => stack.instance(index).read(trace.next()),
      }),
      mistreatRedis(stack, (trace.length / PER_SECOND) * 1000),
    ]);
    const summary = summarise(samples);
    return [
      ...answered(summary, 99.9),
      atMost('p99', summary.p99Ms, 300, ' ms'),
      noted('marked stale', summary.details.stale ?? 0),
      noted('product queries in the busiest second', mostInAnySecond(await log.reads())),
    ];
  },
};

/** Each outage lasts a seventh of the run, and so does the calm before and after it. */
async function mistreatRedis({ redis }: Stack, durationMs: number): Promise<void> {
  const steps: (() => Promise<unknown> | void)[] = [
    () => redis.freeze(),
    () => redis.resume(),
    () => redis.kill(),
    () => redis.start(),
    () => redis.call('FLUSHALL'),
  ];
  for (const step of steps) {
    await sleep(durationMs / 7);
    await step();
  }
}

const ORIGIN_MAX_QPS = 1000;
const BOUND_MS = 2000;
const [BEFORE_MS, AWAY_MS, AFTER_MS] = [15_000, 30_000, 15_000];

const incident: Scenario = {
  name: 'incident',
  title: 'the trace at 1,000 requests/s on 2 instances, with writers; Redis away for 30 s',
  stack: {
    instances: 2,
    env: { ORIGIN_MAX_QPS: String(ORIGIN_MAX_QPS), STALENESS_BOUND_MS: String(BOUND_MS) },
  },
  async run(stack, trace) {
    const log = await stack.countQueries();
    const recorder = new Recorder(stack);
    const durationMs = BEFORE_MS + AWAY_MS + AFTER_MS;
    // The writers change what was just read, so that every write has a cached copy to outdate.
    let id = '1';
    const [samples, , backAtMs] = await Promise.all([
      openLoop({
        perSecond: 1000,
        durationMs,
        send: (index) => recorder.read(index % 2, (id = trace.next())),
      }),
      openLoop({ perSecond: 10, durationMs, send: (index) => recorder.patch(index % 2, id) }),
      takeRedisAway(stack),
    ]);

    const { reads, writes } = recorder;
    const committed = writes.filter((write) => outcomeOf(write) === 'committed');
    const firstHits = [0, 1].map((instance) =>
      reads.find((r) => r.instance === instance && r.detail === 'redis' && r.startMs > backAtMs),
    );
    const inUseAfterMs = Math.max(...firstHits.map((read) => read?.endMs ?? Infinity)) - backAtMs;
    const old = checkFreshness({ reads, writes, rows: [] }, BOUND_MS);
    const busiest = mostInAnySecond(await log.reads());
    const summary = summarise(samples);
    return [
      ...answered(summary, 99.9),
      atLeast('writes committed', (committed.length / writes.length) * 100, 99, '%'),
      atMost('old values unmarked', old.length, 0),
      noted('marked stale', summary.details.stale ?? 0),
      atMost('product queries in the busiest second', busiest, ORIGIN_MAX_QPS),
      atMost('until Redis answers on every instance again', inUseAfterMs, 3000, ' ms'),
      noted('p99', summary.p99Ms, ' ms'),
    ];
  },
};

/** It comes back as a lagging replica would: with entries that have since been invalidated. */
async function takeRedisAway({ redis }: Stack): Promise<number> {
  await sleep(BEFORE_MS);
  await redis.call('SAVE');
  await redis.kill();
  await sleep(AWAY_MS);
  await redis.start();
  return now();
}

const MANY_IDS = 1_000_000;
/** Several times what the local cache holds. */
const MANY_PRODUCTS = 300_000;
/** Shares no factor with `MANY_IDS`, so it visits every id once, and mixes the missing with the rest. */
const STRIDE = 618_033;

const memory: Scenario = {
  name: 'memory',
  title: 'a million different ids through one instance, of which 300,000 exist',
  stack: { instances: 1, products: MANY_PRODUCTS },
  async run(stack) {
    const instance = stack.instance();
    const before = await instance.residentBytes();
    const samples = await closedLoop({
      concurrency: 64,
      count: MANY_IDS,
      send: (index) => instance.read(((index * STRIDE) % MANY_IDS) + 1),
    });
    const { 200: found = 0, 404: missing = 0 } = summarise(samples).statuses;
    return [
      // An instance that refused the work would need little memory for it.
      atLeast('answered 200', found, MANY_PRODUCTS * 0.999),
      atLeast('answered 404', missing, (MANY_IDS - MANY_PRODUCTS) * 0.999),
      noted('resident before', before / 1e6, ' MB'),
      noted('peak resident', (await instance.residentBytes('VmHWM')) / 1e6, ' MB'),
    ];
  },
};

export const SCENARIOS = [
  wholeTrace,
  coldProduct,
  missingIds,
  coldStart,
  originLimit,
  redisFaults,
  incident,
  memory,
];
