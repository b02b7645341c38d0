import { setTimeout as sleep } from 'node:timers/promises';
import {
  closedLoop,
  type LoggedQuery,
  openLoop,
  type Reply,
  type Sample,
  type Workload,
} from '../rig/index.js';
import { requireAnswers, type Subject } from './subject.js';

export interface RedisOutageOptions {
  workload: Workload;
  perSecond: number;
  beforeMs: number;
  outageMs: number;
  afterMs: number;
}

export interface RedisOutage {
  startedAtMs: number;
  samples: Sample[];
  loads: LoggedQuery[];
}

/** Steady reads of products that are all cached. Then every link to Redis is cut for a while. */
export async function redisOutage(
  subject: Subject,
  { workload, perSecond, beforeMs, outageMs, afterMs }: RedisOutageOptions,
): Promise<RedisOutage> {
  const count = Math.round(((beforeMs + outageMs + afterMs) * perSecond) / 1000);
  const ids = Array.from({ length: count }, () => workload.next());
  const send = (n: number): Promise<Reply> => subject.instance(n).read(ids[n]!);
  requireAnswers(await closedLoop({ concurrency: 64, count, send }));

  const log = await subject.countQueries();
  const startedAtMs = Date.now();
  const reading = openLoop({ perSecond, count, send });
  await sleep(beforeMs);
  for (const { proxies } of subject.instances) proxies.redis.cut();
  await sleep(outageMs);
  for (const { proxies } of subject.instances) proxies.redis.restore();
  return { startedAtMs, samples: await reading, loads: await log.loads() };
}
