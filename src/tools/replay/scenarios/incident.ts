import { setTimeout as sleep } from 'node:timers/promises';
import { checkFreshness } from '../../chaos/checks/freshness.js';
import { now, outcomeOf } from '../../chaos/history.js';
import { Recorder } from '../../chaos/recorder.js';
import { mostInAnySecond, openLoop, type Stack, summarise } from '../../rig/index.js';
import { answered, atLeast, atMost, noted, type Scenario } from '../scenario.js';

const ORIGIN_MAX_QPS = 1000;
const BOUND_MS = 2000;
const [BEFORE_MS, AWAY_MS, AFTER_MS] = [15_000, 30_000, 15_000];

export const incident: Scenario = {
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
