import { setTimeout as sleep } from 'node:timers/promises';
import type { RedisServer } from '../launcher/redis-server.js';
import {
  closedLoop,
  type LoggedQuery,
  openLoop,
  type Reply,
  type Sample,
  type Workload,
} from '../rig/index.js';
import { requireAnswers, type Subject } from './subject.js';
import { newName } from './watch.js';

export interface RedisOutageOptions {
  workload: Workload;
  perSecond: number;
  /** Each renames the product that was read last. Default 0. */
  writesPerSecond?: number;
  beforeMs: number;
  outageMs: number;
  afterMs: number;
  /** A server to kill and start again. Without it, every link to Redis is cut instead. */
  server?: Pick<RedisServer, 'kill' | 'start'>;
}

export interface RedisOutage {
  startedAtMs: number;
  samples: Sample[];
  writes: Sample[];
  loads: LoggedQuery[];
  /** The loads, and any other product query outside a write. */
  queries: LoggedQuery[];
}

/** Steady reads of products that are all cached. Then Redis is away for a while. */
export async function redisOutage(
  subject: Subject,
  options: RedisOutageOptions,
): Promise<RedisOutage> {
  const { workload, perSecond, writesPerSecond = 0, beforeMs, outageMs, afterMs } = options;
  const durationMs = beforeMs + outageMs + afterMs;
  const count = Math.round((durationMs * perSecond) / 1000);
  const ids = Array.from({ length: count }, () => workload.next());
  let lastId = ids[0]!;
  const read = (n: number): Promise<Reply> => subject.instance(n).read((lastId = ids[n]!));
  const write = (n: number): Promise<Reply> =>
    subject.instance(n).patch(lastId, { name: newName() });
  requireAnswers(await closedLoop({ concurrency: 64, count, send: read }));

  const log = await subject.countQueries();
  const startedAtMs = Date.now();
  const [samples, writes] = await Promise.all([
    openLoop({ perSecond, count, send: read }),
    writesPerSecond > 0 ? openLoop({ perSecond: writesPerSecond, durationMs, send: write }) : [],
    takeRedisAway(subject, options),
  ]);
  const queries = await log.reads();
  const loads = queries.filter(({ kind }) => kind === 'load');
  return { startedAtMs, samples, writes, loads, queries };
}

async function takeRedisAway(
  { instances }: Subject,
  { beforeMs, outageMs, server }: RedisOutageOptions,
): Promise<void> {
  await sleep(beforeMs);
  if (server) await server.kill();
  else for (const { proxies } of instances) proxies.redis.cut();
  await sleep(outageMs);
  if (server) await server.start();
  else for (const { proxies } of instances) proxies.redis.restore();
}
