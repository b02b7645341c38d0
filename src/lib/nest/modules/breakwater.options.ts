import { AsyncLocalStorage } from 'node:async_hooks';
import type { DataSource } from 'typeorm';
import { z } from 'zod';
import type { AuditOptions } from '../../audit/auditor.js';
import type { GateOptions } from '../../core/avalanche/gate.js';
import type { MemoryOptions } from '../../core/copies/memory.js';
import { AppFiles } from '../../caches/app-files.js';
import type { BuildOptions } from '../../caches/build.js';
import type { SlowReadOptions } from '../../support/tracing/slow-reads.js';
import type { CallerOptions } from '../../caches/cached-calls.js';
import type { TimingOptions } from '../../core/log/timing.js';
import { type HostPool, isDataSource, isPool, POOL_RULE } from '../../stores/database/queryable.js';
import { URL_RULE } from '../../stores/database/open-pool.js';
import type { WriteOptions } from '../../stores/database/transaction-runner.js';
import { withOrmTenant } from '../../host/orms/orms.js';
import type { CallerContextOptions } from '../../host/async-contexts.js';
import type { LoadInspectorOptions } from '../../host/load-inspector.js';
import type { RedisOptions } from '../../stores/redis/redis.options.js';
import { aFunction, checkOptions, numberFrom, oneOf } from '../../support/options.js';
import { DEFENCES, type Defence } from '../../support/defences.js';
import type { ServerTimingOptions } from '../../monitoring/server-timing.js';

/** The options as `forRoot` received them. `BREAKWATER_OPTIONS` provides the checked options. */
export const GIVEN_OPTIONS = Symbol('GivenBreakwaterOptions');

export interface BreakwaterOptions
  extends
    TimingOptions,
    GateOptions,
    WriteOptions,
    MemoryOptions,
    AuditOptions,
    BuildOptions,
    CallerOptions,
    CallerContextOptions,
    LoadInspectorOptions,
    SlowReadOptions,
    ServerTimingOptions {
  /**
   * Shares entries between instances. Without it, each keeps its own copies, which are just as fresh.
   * Locks, throttles and Bloom filters need it.
   */
  redis?: RedisOptions;
  /** Starts every Redis key and channel. Default: the name in the app's package.json. */
  keyPrefix?: string;
  /**
   * The primary of MySQL, MariaDB or PostgreSQL. Caches need this, `pool` or `url`; locks and throttles
   * need none.
   */
  dataSource?: DataSource;
  /**
   * In place of `dataSource`: a pool of `mysql2` or `pg`, preferably the one that your ORM uses.
   */
  pool?: HostPool;
  /** For an ORM that keeps its own pool. Breakwater opens another, with `mysql2` or `pg`. */
  url?: string;
  /** Defences to leave out, for experiments. Most of them are needed to keep a promise. */
  disable?: readonly Defence[];
}

// Braces are not allowed. Redis Cluster would read them as the hash tag, in place of the one that
// keeps an entry's keys in one slot.
const PREFIX_RULE = "your app's name, in 1 to 64 letters, digits and . _ : -";
const REDIS_RULE =
  "{ url: 'redis://…' }, { sentinels: [{ host, port }], name } or { cluster: [{ host, port }] }";
const CONTEXT_RULE = 'an AsyncLocalStorage, or a function that reads one';

const addresses = z.array(z.object({ host: z.string(), port: z.number() })).min(1, REDIS_RULE);
const topology = z.union(
  [
    z.object({ url: z.url({ protocol: /^rediss?$/, error: 'a redis:// or rediss:// URL' }) }),
    z.object({ sentinels: addresses, name: z.string() }),
    z.object({ cluster: addresses }),
  ],
  REDIS_RULE,
);

const schema = z.strictObject(
  {
    redis: z
      .looseObject({ timeoutMs: numberFrom(1) }, REDIS_RULE)
      .pipe(topology)
      .optional(),
    keyPrefix: z
      .string(PREFIX_RULE)
      .regex(/^[\w.:-]{1,64}$/, PREFIX_RULE)
      .optional(),
    appName: z.string('a name').min(1, 'a name').optional(),
    dataSource: z
      .custom(isDataSource, "a TypeORM DataSource. Give a driver's pool as `pool`")
      .optional(),
    pool: z.custom(isPool, POOL_RULE).optional(),
    url: z.string(URL_RULE).optional(),
    stalenessBoundMs: numberFrom(1),
    secondDeleteDelayMs: numberFrom(0),
    timeoutMs: numberFrom(100),
    originMaxQps: numberFrom(1),
    originMaxConcurrency: numberFrom(1),
    transactionTimeoutMs: numberFrom(500),
    localTotalBytes: numberFrom(1),
    auditPerSecond: numberFrom(0),
    slowReadMs: numberFrom(0),
    serverTiming: z.boolean('true or false').optional(),
    tenant: aFunction.optional(),
    inTransaction: aFunction.optional(),
    harmlessContexts: z
      .array(z.union([z.instanceof(AsyncLocalStorage), aFunction], CONTEXT_RULE), 'a list')
      .optional(),
    unchangingTables: z.array(z.string('a name'), 'a list of names').optional(),
    disable: z.array(oneOf(DEFENCES), 'a list').optional(),
  } satisfies Record<keyof BreakwaterOptions, z.ZodType>,
  'an object',
);

export type CheckedOptions = BreakwaterOptions & { keyPrefix: string };

export function checkedOptions(options?: BreakwaterOptions): CheckedOptions {
  if (!options) {
    throw new Error(
      "Breakwater has no options. Add BreakwaterModule.forRoot(…) to your root module's imports. " +
        'In a unit test, use BreakwaterTestingModule.override(…).',
    );
  }
  checkOptions('BreakwaterModule', schema, options);
  return withOrmTenant({ ...options, keyPrefix: options.keyPrefix ?? defaultPrefix() });
}

/** The processes of one package, such as an API and its worker, must share their locks. */
function defaultPrefix(): string {
  return (
    new AppFiles().packageName
      .replace(/^@/, '')
      .replace(/[^\w.-]/g, '.')
      .slice(0, 64) || 'breakwater'
  );
}
