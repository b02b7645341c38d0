import type { LocalCache } from '../core/avalanche/local-cache.js';
import type { Source } from '../core/copies/copy.js';
import type { FilterStats } from '../core/penetration/bloom-filter.js';

export interface CacheStats {
  keysLoaded: number;
  /** How many keys the same reads would have loaded from the database if Redis had been down. */
  loadsWithoutRedis: number;
  flightsJoined: number;
  leaseWaits: number;
  fillsRefused: number;
  refreshed: number;
  /** Reads by the layer that answered them. */
  reads: Record<Source | 'failed', number>;
  /** How many of those reads were strong. */
  strongReads: number;
  local: ReturnType<LocalCache['stats']>;
  filter: FilterStats | undefined;
}

/** Adds the counts of one of a cache's routes to the cache's own. They share one filter. */
export function withRoute(cache: CacheStats, route: CacheStats): CacheStats {
  return {
    ...added(cache, route),
    reads: added(cache.reads, route.reads),
    local: added(cache.local, route.local),
  };
}

/** Fields that are not numbers keep the first object's value. */
function added<Counts extends object>(first: Counts, second: Counts): Counts {
  const sums = Object.entries(first).map(([name, count]) => [
    name,
    typeof count === 'number' ? count + Number(second[name as keyof Counts]) : count,
  ]);
  return Object.fromEntries(sums) as Counts;
}

export function noReads(): CacheStats['reads'] {
  return { local: 0, redis: 0, absent: 0, bloom: 0, origin: 0, stale: 0, failed: 0 };
}
