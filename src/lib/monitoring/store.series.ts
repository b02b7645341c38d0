import type { Gate } from '../core/avalanche/gate.js';
import type { Heartbeat } from '../core/log/heartbeat.js';
import type { RedisConnection } from '../stores/redis/redis-connection.js';
import { by, one, type Series, series } from './samples.js';

export function gateSeries(gate: Gate): Series[] {
  return [
    series(
      'gate_queries_total',
      'Queries that passed the gate, including the heartbeats that reads asked for.',
      () => one(gate.stats().queries),
    ),
    series('gate_failures_total', 'Queries that failed.', () => one(gate.stats().failed)),
    series('gate_refusals_total', 'Queries that got no turn in time.', () =>
      one(gate.stats().refused),
    ),
    series('gate_running_queries', 'Queries under way.', () => one(gate.stats().running)),
    series('gate_waiting_queries', 'Queries waiting for a turn.', () => one(gate.stats().waiting)),
    series('gate_budget_queries_per_second', "This instance's share of the query budget.", () =>
      one(gate.stats().maxQps / gate.stats().instances),
    ),
    series('fleet_instances', 'Instances that share the budget.', () =>
      one(gate.stats().instances),
    ),
  ];
}

/** An app without a cache has no heartbeat and no gate, so it reports Redis only. */
export function storeSeries(redis: RedisConnection, heartbeat?: Heartbeat, gate?: Gate): Series[] {
  return [
    series('store_up', 'Whether this instance can use the store.', () =>
      by('store', {
        mysql: heartbeat && heartbeat.state.mysql === 'up',
        redis: redis.state === 'up',
      }),
    ),
    series('breaker_open', "Whether the store's circuit breaker is open or probing.", () =>
      by('store', {
        mysql: gate && gate.stats().breaker !== 'closed',
        redis: redis.state === 'breaker-open',
      }),
    ),
  ];
}
