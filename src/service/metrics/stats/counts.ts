import { Injectable } from '@nestjs/common';
import {
  Auditor,
  type AuditStats,
  Binlog,
  type BinlogStats,
  CacheRegistry,
  type CacheStats,
  Gate,
  type GateStats,
  Heartbeat,
  type HeartbeatState,
  RedisConnection,
  Throttles,
  type ThrottleStats,
} from '../../../lib/index.js';
import type { RedisState } from '../../../lib/stores/redis/redis-connection.js';
import { addHistograms } from '../latency.js';
import { RequestTimes, type RouteTimes } from '../request-times.js';

export interface Readings {
  caches: Record<string, CacheStats>;
  gate: GateStats;
  heartbeat: HeartbeatState;
  redis: RedisState;
  binlog: BinlogStats;
  audit: AuditStats;
  throttles: Record<string, ThrottleStats>;
  routes: RouteTimes[];
}

/** Reads the plain counters that every part keeps. It asks no store, so it works in any outage. */
@Injectable()
export class Instruments {
  constructor(
    private readonly caches: CacheRegistry,
    private readonly gate: Gate,
    private readonly heartbeat: Heartbeat,
    private readonly redis: RedisConnection,
    private readonly binlog: Binlog,
    private readonly auditor: Auditor,
    private readonly throttles: Throttles,
    private readonly times: RequestTimes,
  ) {}

  read(): Readings {
    const caches = this.caches.all();
    return {
      caches: Object.fromEntries(caches.map((cache) => [cache.name, cache.stats()])),
      gate: this.gate.stats(),
      heartbeat: this.heartbeat.state,
      redis: this.redis.state,
      binlog: this.binlog.stats(),
      audit: this.auditor.stats(),
      throttles: this.throttles.stats(),
      routes: this.times.routes,
    };
  }
}

/** What can become of a read, in the order of the read path. */
export const LAYERS = ['local', 'redis', 'absent', 'bloom', 'origin', 'stale', 'failed'] as const;
export type Layer = (typeof LAYERS)[number];

const COUNTERS = [
  ...LAYERS,
  'strongReads',
  'throttled',
  'queries',
  'queriesRefused',
  'keysLoaded',
  'loadsWithoutRedis',
  'productsNotServed',
] as const;

/** Counters that only rise, or their rates. Either kind adds up across instances. */
export type Counts = Record<(typeof COUNTERS)[number], number> & { latency: number[] };

/** Of all caches together: a page that is stale or fails matters as much as a product that does. */
export function countsOf({ caches, gate, throttles, routes }: Readings): Counts {
  const total = (count: (cache: CacheStats) => number): number =>
    Object.values(caches).reduce((sum, cache) => sum + count(cache), 0);
  const layers = LAYERS.map((layer) => [layer, total(({ reads }) => reads[layer])]);
  const productReads = routes.filter(
    ({ method, route }) => method === 'GET' && route.startsWith('/products'),
  );
  const { absent, bloom, failed } = caches.product!.reads;
  return {
    ...(Object.fromEntries(layers) as Record<Layer, number>),
    strongReads: total(({ strongReads }) => strongReads),
    throttled: throttles.read!.refused,
    queries: gate.queries,
    queriesRefused: gate.refused,
    keysLoaded: total(({ keysLoaded }) => keysLoaded),
    loadsWithoutRedis: total(({ loadsWithoutRedis }) => loadsWithoutRedis),
    productsNotServed: absent + bloom + failed,
    latency: addHistograms(productReads.map(({ histogram }) => histogram)),
  };
}

export function addCounts(all: Counts[]): Counts {
  return build(
    (name) => all.reduce((sum, counts) => sum + counts[name], 0),
    addHistograms(all.map(({ latency }) => latency)),
  );
}

export function ratesBetween(before: Counts, after: Counts, seconds: number): Counts {
  return build(
    (name) => (after[name] - before[name]) / seconds,
    after.latency.map((count, bucket) => (count - before.latency[bucket]!) / seconds),
  );
}

function build(valueOf: (name: (typeof COUNTERS)[number]) => number, latency: number[]): Counts {
  return {
    ...Object.fromEntries(COUNTERS.map((name) => [name, valueOf(name)])),
    latency,
  } as Counts;
}
