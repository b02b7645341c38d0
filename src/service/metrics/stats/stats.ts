import { describeRankings, type GateStats, type HeartbeatState } from '../../../lib/index.js';
import type { HotKeyStats } from '../../../lib/hot-keys/hot-keys.js';
import type { RedisState } from '../../../lib/stores/redis/redis-connection.js';
import { quantileMs } from '../latency.js';
import type { Flush } from './flush-watch.js';
import { addCounts, type Counts, type Layer, LAYERS } from './counts.js';
import type { Gathered } from './fleet-reports.js';
import type { Report } from './reporter.js';

/** From 0 to 1, or null when there was nothing to take a share of. */
export type Ratio = number | null;

export interface Reads {
  count: number;
  /** The share that a cache or the filter answered as fresh. */
  hitRate: Ratio;
  /** How many of the reads were strong. Each also counts in the layer that answered it. */
  strong: number;
  /** Requests refused before they became reads. */
  throttled: number;
  /** `share` is of all reads, and `hitRate` of those that no earlier layer answered. */
  layers: Record<Layer, { count: number; share: Ratio; hitRate: Ratio }>;
}

export interface Database {
  /** Queries that passed the gate, including the heartbeats that strong reads share. */
  qps: number;
  maxQps: number;
  /** The unused part of the budget. Null while no instance can read from MySQL. */
  headroom: Ratio;
  keysPerSecond: number;
  refusedPerSecond: number;
  /**
   * The keys that no local copy could answer, which MySQL must answer when Redis is gone. The gate
   * allows `maxQps` queries, so any more keys must travel in batches.
   */
  withoutRedis: { keysPerSecond: number; maxQps: number; minKeysPerQuery: number };
}

export type Concentration = HotKeyStats['concentration'] & {
  hottest: { id: string; name: string | null; readsPerSecond: number; share: number }[];
};

/** What only MySQL can tell is null while no instance reaches it. */
export interface Freshness {
  boundMs: number;
  /** The newest position in the change log that any instance has read. */
  logPosition: number | null;
  /** Writes that are in the outbox and wait for the change log. */
  pendingWrites: number | null;
  /** How long the oldest of them has been due for the log. */
  outboxLagMs: number | null;
  binlog: 'none' | 'current' | 'behind';
  binlogLagMs: number | null;
  filter: { count: number; capacity: number } | null;
  audit: { checked: number; violations: number };
}

export interface InstanceStats {
  name: string;
  uptimeSeconds: number;
  readsPerSecond: number;
  /** Whether it has read the change log within the staleness bound. That needs no Redis. */
  trusted: boolean;
  logPosition: number;
  redis: RedisState;
  mysql: HeartbeatState['mysql'];
  gateBreaker: GateStats['breaker'];
}

/** The answer of `GET /admin/stats`. */
export interface Stats {
  scope: 'fleet' | 'instance';
  reads: { perSecond: Reads; sinceStart: Reads };
  database: Database;
  concentration: Concentration;
  latencyMs: Record<'p50' | 'p95' | 'p99', number | null>;
  freshness: Freshness;
  /** The last time that Redis lost its data, if a live instance saw that. */
  lastFlush: Flush | null;
  instances: InstanceStats[];
  silentInstances: number;
}

const HOTTEST = 10;

/** Adds the instances' reports up to the fleet's figures. */
export function summarise({ scope, reports, silent }: Gathered, boundMs: number): Stats {
  const rates = addCounts(reports.map(({ perSecond }) => perSecond));
  const totals = addCounts(reports.map(({ sinceStart }) => sinceStart));
  const { maxQps, instances: sharing } = reports[0]!.gate;
  return {
    scope,
    reads: { perSecond: reads(rates), sinceStart: reads(totals) },
    database: database(rates, scope === 'fleet' ? maxQps : maxQps / sharing, reports),
    concentration: concentration(reports),
    latencyMs: {
      p50: quantileMs(rates.latency, 0.5),
      p95: quantileMs(rates.latency, 0.95),
      p99: quantileMs(rates.latency, 0.99),
    },
    freshness: freshness(reports, boundMs),
    lastFlush: lastFlush(reports),
    instances: reports.map(instance).sort((a, b) => a.name.localeCompare(b.name)),
    silentInstances: silent,
  };
}

function reads(counts: Counts): Reads {
  const from = (first: number): number => sum(LAYERS.slice(first).map((layer) => counts[layer]));
  const all = from(0);
  const layers = LAYERS.map((layer, index) => {
    const count = counts[layer];
    return [layer, { count, share: ratio(count, all), hitRate: ratio(count, from(index)) }];
  });
  return {
    count: all,
    hitRate: ratio(all - from(LAYERS.indexOf('origin')), all),
    strong: counts.strongReads,
    throttled: counts.throttled,
    layers: Object.fromEntries(layers) as Reads['layers'],
  };
}

function database(rates: Counts, maxQps: number, reports: Report[]): Database {
  // A MySQL that is away gets few queries, but has no room for more.
  const isUsable = reports.some((report) => reachesMysql(report) && !failsToLoad(report));
  const keysPerSecond = rates.loadsWithoutRedis;
  return {
    qps: rates.queries,
    maxQps,
    headroom: isUsable ? Math.max(0, 1 - rates.queries / maxQps) : null,
    keysPerSecond: rates.keysLoaded,
    refusedPerSecond: rates.queriesRefused,
    withoutRedis: {
      keysPerSecond,
      maxQps: Math.min(keysPerSecond, maxQps),
      minKeysPerQuery: Math.max(1, keysPerSecond / maxQps),
    },
  };
}

function concentration(reports: Report[]): Concentration {
  // A ranking looks further back than a rate. At 0 reads a second there is nothing to share out.
  const busy = reports.filter(({ perSecond }) => reads(perSecond).count > 0);
  const described = describeRankings(busy.map(({ ranking }) => ranking));
  const hottest = described.keys.slice(0, HOTTEST).map(({ key: id, readsPerSecond, share }) => {
    const name = reports.map(({ names }) => names[id]).find(Boolean) ?? null;
    return { id, name, readsPerSecond, share };
  });
  return { ...described.concentration, hottest };
}

/**
 * All instances look at the same log and outbox, so their figures are not added. The highest counts.
 * An instance without MySQL has only the last figures that it saw, and those are left out.
 */
function freshness(reports: Report[], boundMs: number): Freshness {
  const informed = reports.filter(reachesMysql);
  const highest = (valueOf: (report: Report) => number | undefined): number | null => {
    const values = informed.flatMap((report) => valueOf(report) ?? []);
    return values.length > 0 ? Math.max(...values) : null;
  };
  const states = (informed.length > 0 ? informed : reports).map(({ binlog }) => binlog.state);
  return {
    boundMs,
    logPosition: highest(({ heartbeat }) => heartbeat.position),
    pendingWrites: highest(({ heartbeat }) => heartbeat.pendingWrites),
    outboxLagMs: highest(({ heartbeat }) => heartbeat.outboxLagMs),
    binlog: (['behind', 'current'] as const).find((state) => states.includes(state)) ?? 'none',
    binlogLagMs: highest(({ binlog }) => binlog.lagMs),
    filter: reports.find(({ filter }) => filter)?.filter ?? null,
    audit: {
      checked: sum(reports.map(({ audit }) => audit.checked)),
      violations: sum(reports.map(({ audit }) => audit.violations)),
    },
  };
}

function lastFlush(reports: Report[]): Flush | null {
  const flushes = reports.flatMap((report) => report.lastFlush ?? []);
  return flushes.sort((a, b) => a.agoMs - b.agoMs)[0] ?? null;
}

function reachesMysql({ heartbeat }: Report): boolean {
  return heartbeat.mysql === 'up';
}

/** The breaker alone does not tell: after an outage it stays open until the next miss tries MySQL. */
function failsToLoad({ gate, perSecond }: Report): boolean {
  return gate.breaker !== 'closed' && perSecond.stale + perSecond.failed > 0;
}

function instance(report: Report): InstanceStats {
  const { name, uptimeSeconds, perSecond, heartbeat, redis, gate } = report;
  return {
    name,
    uptimeSeconds,
    readsPerSecond: reads(perSecond).count,
    trusted: heartbeat.trusted,
    logPosition: heartbeat.position,
    redis,
    mysql: heartbeat.mysql,
    gateBreaker: gate.breaker,
  };
}

function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

function ratio(part: number, whole: number): Ratio {
  return whole > 0 ? part / whole : null;
}
