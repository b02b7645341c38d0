import { z } from 'zod';
import { CONSISTENCIES, DEFENCES } from '../../lib/index.js';
import { choice, findName, integer, list, onOrOff, refuse, variable } from './variables.js';

const DAY_MS = 86_400_000;
/** After the delay, a write needs two heartbeats to reach every instance through the log. */
const TWO_BEATS_MS = 400;

export const cacheSchema = z
  .object({
    CACHE_TTL_MS: integer(1, 7 * DAY_MS).default(300_000),
    CACHE_TTL_JITTER_MS: integer(0, 7 * DAY_MS).default(120_000),
    CACHE_LOCAL_TTL_MS: integer(0, 7 * DAY_MS).optional(),
    CACHE_ABSENT_TTL_MS: integer(1, 7 * DAY_MS).optional(),
    CACHE_GRACE_MS: integer(0, 7 * DAY_MS).default(600_000),
    CACHE_LOCAL_MAX_BYTES: integer(2 ** 16, 2 ** 34).default(40 * 2 ** 20),
    CACHE_STRATEGY: choice(['logical-expiry', 'mutex']).default('logical-expiry'),
    CACHE_CONSISTENCY: choice(CONSISTENCIES).default('bounded'),
    BLOOM_BACKEND: choice(['bitmap', 'redis-bloom']).default('bitmap'),
    BLOOM_FALSE_POSITIVE_RATE: variable('a number from 0.000001 to 0.5 (0.001 is 0.1%)', (text) =>
      Number(text) >= 0.000_001 && Number(text) <= 0.5 ? Number(text) : undefined,
    ).default(0.001),
    BLOOM_REBUILD_INTERVAL_MS: integer(1000, 7 * DAY_MS).default(3_600_000),
    SECOND_DELETE_DELAY_MS: integer(0, 60_000).default(500),
    STALENESS_BOUND_MS: integer(TWO_BEATS_MS, 3_600_000).default(2000),
    ORIGIN_MAX_QPS: integer(1, 1e9).default(1000),
    NEW_PAGES_PER_SECOND: integer(1, 1e9).default(100),
    AUDIT_PER_SECOND: variable('0 for off, or a number from 0.01 to 1000', (text) =>
      Number(text) === 0 || (Number(text) >= 0.01 && Number(text) <= 1000)
        ? Number(text)
        : undefined,
    ).default(1),
    BINLOG: choice(['auto', 'on', 'off']).default('auto'),
    FAST_PATH: onOrOff.default(false),
    DISABLED_DEFENCES: list(DEFENCES.join(', '), (name) => findName(DEFENCES, name)).default([]),
  })
  .transform((env, context) => {
    if (env.STALENESS_BOUND_MS < env.SECOND_DELETE_DELAY_MS + TWO_BEATS_MS) {
      const rule = `must exceed SECOND_DELETE_DELAY_MS by at least ${TWO_BEATS_MS}`;
      return refuse(context, 'STALENESS_BOUND_MS', rule);
    }
    return {
      cache: {
        ttlMs: env.CACHE_TTL_MS,
        ttlJitterMs: env.CACHE_TTL_JITTER_MS,
        localTtlMs: env.CACHE_LOCAL_TTL_MS ?? Math.min(30_000, env.CACHE_TTL_MS),
        absentTtlMs: env.CACHE_ABSENT_TTL_MS ?? Math.min(60_000, env.CACHE_TTL_MS),
        graceMs: env.CACHE_GRACE_MS,
        localMaxBytes: env.CACHE_LOCAL_MAX_BYTES,
        strategy: env.CACHE_STRATEGY,
        consistency: env.CACHE_CONSISTENCY,
        filter: {
          backend: env.BLOOM_BACKEND,
          falsePositiveRate: env.BLOOM_FALSE_POSITIVE_RATE,
          rebuildEveryMs: env.BLOOM_REBUILD_INTERVAL_MS,
        },
      },
      secondDeleteDelayMs: env.SECOND_DELETE_DELAY_MS,
      stalenessBoundMs: env.STALENESS_BOUND_MS,
      originMaxQps: env.ORIGIN_MAX_QPS,
      newPagesPerSecond: env.NEW_PAGES_PER_SECOND,
      auditPerSecond: env.AUDIT_PER_SECOND,
      binlog: env.BINLOG,
      fastPath: env.FAST_PATH,
      disabledDefences: env.DISABLED_DEFENCES,
    };
  });
