import {
  type DynamicModule,
  Global,
  type InjectionToken,
  Module,
  type OnModuleInit,
  type Provider,
  type Type,
} from '@nestjs/common';
import { MODULE_METADATA } from '@nestjs/common/constants.js';
import { DiscoveryModule, DiscoveryService, ModulesContainer } from '@nestjs/core';
import { BinlogModule } from '../binlog/binlog.module.js';
import { BINLOG_OPTIONS } from '../binlog/binlog.options.js';
import { LOCK_OPTIONS } from '../lock/lock.options.js';
import { Locks } from '../lock/locks.js';
import { marksOf } from '../nest/cacheable.js';
import { BaseModule } from '../nest/modules/base.module.js';
import {
  BreakwaterModule,
  type CacheFeature,
  type Declaration,
} from '../nest/modules/breakwater.module.js';
import { GIVEN_OPTIONS } from '../nest/modules/breakwater.options.js';
import { CacheCoreModule } from '../nest/modules/cache-core.module.js';
import { THROTTLE_OPTIONS } from '../throttle/throttle.options.js';
import { Throttles } from '../throttle/throttles.js';
import { STAND_INS, TestLocks, TestThrottles } from './stand-ins.js';

/**
 * What we need of `TestingModuleBuilder`, so that the library does not import `@nestjs/testing`.
 */
export interface TestBuilder {
  overrideModule(module: Type): { useModule(replacement: Type): unknown };
  overrideProvider(token: InjectionToken): { useValue(value: unknown): unknown };
}

/**
 * Breakwater for unit tests, with no Redis and no database. Every read runs its loader, every
 * decorated method is simply called, and `TestTransactions` shows what the writes invalidated.
 */
@Global()
@Module({ imports: [DiscoveryModule], providers: STAND_INS, exports: STAND_INS.map(tokenOf) })
export class BreakwaterTestingModule implements OnModuleInit {
  /**
   * For `@InjectCache` and `CacheRegistry`. `CacheService` reads a cache that is not listed too.
   */
  static forFeature(declarations: readonly Declaration[]): DynamicModule;
  static forFeature<T>(feature: CacheFeature<T>): DynamicModule;
  static forFeature(given: readonly Declaration[] | CacheFeature<unknown>): DynamicModule {
    // Both overloads take the same path, and the compiler cannot choose one for a union.
    const real = BreakwaterModule.forFeature(given as CacheFeature<unknown>);
    const imports = real.imports!.filter((module) => module !== CacheCoreModule);
    return { ...real, imports: [BreakwaterTestingModule, ...imports] };
  }

  /** For a test that imports the app's own modules. It replaces the Breakwater modules in them. */
  static override<Builder extends TestBuilder>(builder: Builder): Builder {
    for (const real of [BaseModule, CacheCoreModule]) {
      builder.overrideModule(real).useModule(ReplacementModule);
    }
    // `overrideModule` cannot match what `forRoot` returns, so those modules stay, with new
    // providers.
    builder.overrideProvider(Locks).useValue(new TestLocks());
    builder.overrideProvider(Throttles).useValue(new TestThrottles());
    const binlog: Provider[] = Reflect.getMetadata(MODULE_METADATA.PROVIDERS, BinlogModule);
    // The factories of `forRootAsync` are left out too: they may need a DataSource or a secret.
    const options = [GIVEN_OPTIONS, LOCK_OPTIONS, THROTTLE_OPTIONS, BINLOG_OPTIONS];
    for (const token of [...binlog.map(tokenOf), ...options]) {
      builder.overrideProvider(token).useValue({});
    }
    return builder;
  }

  constructor(
    private readonly discovery: DiscoveryService,
    modules: ModulesContainer,
  ) {
    if ([...modules.values()].some(({ metatype }) => metatype === BaseModule)) {
      throw new Error(
        'This test also imports the real BreakwaterModule, which would connect to Redis. ' +
          'Pass its builder to BreakwaterTestingModule.override(…) before compile().',
      );
    }
    expectUncached(discovery);
  }

  /** Repeats the constructor's call, for the objects that factories have created since then. */
  onModuleInit(): void {
    expectUncached(this.discovery);
  }
}

/**
 * Nest creates a new copy of a replacement module for each override. This wrapper lets all the
 * copies share one `BreakwaterTestingModule`.
 */
@Module({ imports: [BreakwaterTestingModule] })
class ReplacementModule {}

function tokenOf(provider: Provider): InjectionToken {
  return 'provide' in provider ? provider.provide : provider;
}

/**
 * Stops the warning that a `@Cacheable` method logs when it has no cache. This goes by class,
 * because most unit tests never call `init()`, and before that the instances may not exist yet.
 */
function expectUncached(discovery: DiscoveryService): void {
  const wrappers = [...discovery.getControllers(), ...discovery.getProviders()];
  for (const target of wrappers.flatMap(({ metatype, instance }) => [
    metatype?.prototype,
    instance,
  ])) {
    if (typeof target !== 'object' || target === null) continue;
    for (const [, mark] of marksOf(target)) mark.onUnbound = () => undefined;
  }
}
