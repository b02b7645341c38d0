import type { GateStats, HeartbeatState, HotKeyStats, RedisState } from '../../../lib/index.js';
import type { Layer } from './counts.js';
import type { Flush } from './flush-watch.js';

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
