import type { InjectionToken, Provider } from '@nestjs/common';
import { Gate } from '../core/avalanche/gate.js';
import { CacheFactory } from '../caches/cache-factory.js';
import { CacheRegistry } from '../caches/cache-registry.js';
import { Callers } from '../caches/callers.js';
import { CacheService } from '../caches/cache.service.js';
import { Calls } from '../caches/calls.js';
import { DefinedCaches } from '../caches/defined-caches.js';
import { LoaderReads } from '../caches/loader-reads.js';
import { WatchedTables } from '../rows/watched-tables.js';
import { Transactions } from '../transactions/transactions.js';
import { Locks } from '../lock/locks.js';
import { Clock } from '../support/clock.js';
import { Throttles } from '../throttle/throttles.js';
import { CachedRoutes } from '../nest/routes/cached-routes.js';
import { BreakwaterHealthIndicator } from '../monitoring/breakwater.health.js';
import { BreakwaterMetrics } from '../monitoring/breakwater.metrics.js';
import { TestCache } from './test-cache.js';
import { TestCalls } from './test-calls.js';
import { TestDefinedCaches } from './test-defined-caches.js';
import { TestLocks } from './test-locks.js';
import { TestThrottles } from './test-throttles.js';
import { TestTransactions } from './test-transactions.js';

/** Each testing module gets a copy of its own, so one test's spy does not reach the next test. */
function standIn<Real>(real: InjectionToken<Real>, members: Partial<Real>): Provider {
  return { provide: real, useFactory: () => ({ ...members }) };
}

/** What a host's code, the decorators and `forFeature` inject. None of it opens a connection. */
export const STAND_INS: Provider[] = [
  Clock,
  CacheRegistry,
  CacheService,
  TestTransactions,
  { provide: Transactions, useExisting: TestTransactions },
  { provide: DefinedCaches, useClass: TestDefinedCaches },
  { provide: Calls, useClass: TestCalls },
  { provide: Callers, useFactory: () => new Callers({}, { hasOpened: () => false }) },
  { provide: Locks, useClass: TestLocks },
  { provide: Throttles, useClass: TestThrottles },
  standIn<CacheFactory>(CacheFactory, { create: (settings) => new TestCache(settings) as never }),
  standIn<LoaderReads>(LoaderReads, {
    each: (cache, _declared, keys) => keys.map((key) => cache.get(key)),
    forInjection: (cache) => cache,
  }),
  standIn<WatchedTables>(WatchedTables, { add: () => undefined }),
  standIn<CachedRoutes>(CachedRoutes, { of: () => undefined }),
  standIn<Gate>(Gate, { run: (query) => query() }),
  // Created without dependencies, these two report no series and no store.
  { provide: BreakwaterMetrics, useFactory: () => new BreakwaterMetrics() },
  { provide: BreakwaterHealthIndicator, useFactory: () => new BreakwaterHealthIndicator() },
];
