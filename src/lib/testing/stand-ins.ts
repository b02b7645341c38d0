import { Injectable, type InjectionToken, type Provider } from '@nestjs/common';
import { ModuleRef } from '@nestjs/core';
import { CacheFactory } from '../caches/cache-factory.js';
import { CacheRegistry } from '../caches/cache-registry.js';
import type { CacheSettings } from '../caches/cache-settings.js';
import type { Cache } from '../caches/cache.js';
import { CacheService } from '../caches/cache.service.js';
import { Callers } from '../caches/callers.js';
import { type CachedCall, CachedCalls } from '../caches/cached-calls.js';
import type { DefinedCache } from '../caches/define-cache.js';
import { DefinedCaches, settingsOf } from '../caches/defined-caches.js';
import { LoadScope } from '../caches/load-scope.js';
import { LoaderReads } from '../caches/loader-reads.js';
import { Packer } from '../caches/packer.js';
import { Gate } from '../core/avalanche/gate.js';
import type { Answer, Found } from '../core/copies/copy.js';
import type { Consistency } from '../core/log/reader.js';
import { emptyHold, type Hold, whileHolding } from '../lock/hold.js';
import { defineLock, type Lock, type NamedLockPolicy } from '../lock/lock.options.js';
import { Locks, type LockStats } from '../lock/locks.js';
import { BreakwaterHealthIndicator } from '../monitoring/breakwater.health.js';
import { BreakwaterMetrics } from '../monitoring/breakwater.metrics.js';
import { CachedRoutes } from '../nest/routes/cached-routes.js';
import { singleton } from '../nest/wiring.js';
import { WatchedTables } from '../rows/watched-tables.js';
import { Clock } from '../support/clock.js';
import { withoutContext } from '../support/without-context.js';
import { type RequestThrottle, Throttles, type ThrottleStats } from '../throttle/throttles.js';
import { Transactions } from '../transactions/transactions.js';
import { type Public, TestTransactions } from './test-transactions.js';

type Reads =
  | 'name'
  | 'parseKey'
  | 'get'
  | 'ask'
  | 'getMany'
  | 'peekAll'
  | 'decode'
  | 'whyMissed'
  | 'explain'
  | 'lastKnown'
  | 'forget';

/** Tags need the database's schema, and a cache that keeps nothing has no use for them. */
const NO_TAGS = {
  tagsOf: (): string[] => [],
  nameOf: (): string => '',
} as unknown as WatchedTables;

/** A cache that keeps nothing. Keys and values take the same steps as on a real miss. */
class TestCache<T = unknown> implements Pick<Cache<T>, Reads> {
  readonly name: string;
  readonly parseKey: (raw: string) => string;
  private readonly packer: Packer;

  constructor(readonly settings: CacheSettings) {
    this.name = settings.name;
    this.parseKey = settings.parseKey;
    this.packer = new Packer(settings, NO_TAGS);
  }

  async get(rawKey: string): Promise<Answer> {
    const key = this.parseKey(rawKey);
    // As in production, so that a loader which looks for the caller's tenant fails its test.
    const values = await withoutContext(async () =>
      this.packer.serialize(await this.settings.load([key])),
    );
    const { content } = this.packer.pack(key, values.get(key), new LoadScope(0));
    return { ...content, source: 'origin', stored: false };
  }

  ask(rawKey: string): Promise<Answer> {
    return this.get(rawKey);
  }

  getMany(rawKeys: string[]): Promise<Answer[]> {
    return Promise.all(rawKeys.map((key) => this.get(key)));
  }

  decode(found: Found): T {
    return this.settings.codec.decode(found.body) as T;
  }

  peekAll(): undefined {}

  whyMissed(): undefined {}

  explain(): [] {
    return [];
  }

  lastKnown(): undefined {}

  forget(): void {}
}

/**
 * Runs the load of every `getOrLoad`. A real hit gives back the same value, so no codec is needed.
 */
class TestCalls implements Public<CachedCalls> {
  /** The caller only hands it back to `run`. */
  createCache(name: string): Cache {
    return { name } as Cache;
  }

  consistencyFor(asked: Consistency | undefined): Consistency {
    return asked ?? 'strong';
  }

  run<Value>(_cache: Cache, call: CachedCall<Value>): Promise<Value> {
    return call.load();
  }

  runUncached<Value>(call: CachedCall<Value>): Promise<Value> {
    return call.load();
  }
}

/** Serves any defined cache, so that a test need not list the ones that it reads. */
@Injectable()
class TestDefinedCaches implements Pick<DefinedCaches, 'add' | 'of'> {
  constructor(
    private readonly factory: CacheFactory,
    private readonly registry: CacheRegistry,
    private readonly moduleRef: ModuleRef,
  ) {}

  add(defined: DefinedCache): Cache {
    const cache = this.of(defined);
    this.registry.add(cache);
    return cache;
  }

  of(defined: DefinedCache): Cache {
    const { name, spec } = defined;
    // Looked up for each load: most unit tests never call `init()`, so no boot step can do it.
    const services = (): never[] =>
      (spec.inject ?? []).map(
        (token) => singleton(this.moduleRef, token, `The cache "${name}"`) as never,
      );
    return this.factory.create(settingsOf(spec, services));
  }
}

/** Grants every lock at once, whatever its name and whoever else has it. */
export class TestLocks implements Public<Locks> {
  withLock<T>(
    _lock: string | NamedLockPolicy,
    _key: string,
    work: (signal: AbortSignal) => T | Promise<T>,
  ): Promise<T> {
    return whileHolding(emptyHold(), work);
  }

  named(name: string): Lock {
    return defineLock({ name });
  }

  acquire(): Promise<Hold> {
    return Promise.resolve(emptyHold());
  }

  stats(): Record<string, LockStats> {
    return {};
  }

  close(): Promise<void> {
    return Promise.resolve();
  }
}

const ADMITS_ALL: Omit<Public<RequestThrottle>, 'stats'> = {
  admitNow: () => true,
  admit: () => Promise.resolve(true),
  admitCall: () => Promise.resolve(true),
  admitClient: () => Promise.resolve(true),
};

/** Admits every request under every policy, and sets no header. */
export class TestThrottles implements Public<Throttles> {
  named(): RequestThrottle {
    return ADMITS_ALL as RequestThrottle;
  }

  of(): undefined {}

  stats(): Record<string, ThrottleStats> {
    return {};
  }
}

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
  { provide: CachedCalls, useClass: TestCalls },
  { provide: Callers, useFactory: () => new Callers({}, { hasOpened: () => false }) },
  { provide: Locks, useClass: TestLocks },
  { provide: Throttles, useClass: TestThrottles },
  standIn<CacheFactory>(CacheFactory, { create: (settings) => new TestCache(settings) as never }),
  standIn<LoaderReads>(LoaderReads, {
    each: (cache, keys) => keys.map((key) => cache.get(key)),
    forInjection: (cache) => cache,
  }),
  standIn<WatchedTables>(WatchedTables, { add: () => undefined }),
  standIn<CachedRoutes>(CachedRoutes, { of: () => undefined }),
  standIn<Gate>(Gate, { run: (query) => query() }),
  // Created without dependencies, these two report no series and no store.
  { provide: BreakwaterMetrics, useFactory: () => new BreakwaterMetrics() },
  { provide: BreakwaterHealthIndicator, useFactory: () => new BreakwaterHealthIndicator() },
];
