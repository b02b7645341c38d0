import { setTimeout as sleep } from 'node:timers/promises';
import { mostInAnySecond, openLoop, type Stack, summarise } from '../../rig/index.js';
import { answered, atMost, noted, type Scenario } from '../scenario.js';

const PER_SECOND = 1000;

export const redisFaults: Scenario = {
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
