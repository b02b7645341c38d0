import { describeRankings } from '../../../lib/index.js';
import { quantileMs } from '../latency.js';
import { addCounts, type Counts, LAYERS } from './counts.js';
import type { Gathered } from './fleet-reports.js';
import type { Flush } from './flush-watch.js';
import type { Report } from './reporter.js';
import type {
  Concentration,
  Database,
  Freshness,
  InstanceStats,
  Ratio,
  Reads,
  Stats,
} from './stats.js';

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
