import {
  Global,
  Inject,
  Logger,
  Module,
  type NestModule,
  type OnApplicationBootstrap,
  type OnModuleInit,
  Optional,
} from '@nestjs/common';
import { DiscoveryModule, DiscoveryService, HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import {
  type BreakwaterOptions,
  type CheckedOptions,
  checkedOptions,
  GIVEN_OPTIONS,
} from './breakwater.options.js';
import { cacheOfToken, CacheRegistry } from '../../caches/cache-registry.js';
import { HostRequests } from '../../host/requests.js';
import { CACHED, CachedRoutes } from '../routes/cached-routes.js';
import { bindCacheableMethods, hasCacheableMethods } from '../cacheable.js';
import { followGraphqlOperations } from '../graphql-operations.js';
import { BreakwaterHealthIndicator } from '../../monitoring/breakwater.health.js';
import { BreakwaterMetrics } from '../../monitoring/breakwater.metrics.js';
import { addServerTiming } from '../../monitoring/server-timing.js';
import { startFirst, markedRoutes } from '../wiring.js';
import { CacheBoot } from './cache-boot.js';
import { GuardChecks } from './guard-checks.js';
import { RedisConnection } from '../../stores/redis/redis-connection.js';
import { Clock } from '../../support/clock.js';
import { Switches } from '../../support/defences.js';
import { BREAKWATER_OPTIONS } from '../../support/options.js';

/**
 * What caches, locks and throttles share. Each cache imports this module too. So a forgotten
 * `forRoot` gives one clear error here, instead of an error about whichever provider Nest first
 * fails to resolve.
 */
@Global()
@Module({
  imports: [DiscoveryModule],
  providers: [
    {
      provide: BREAKWATER_OPTIONS,
      inject: [{ token: GIVEN_OPTIONS, optional: true }],
      useFactory: checkedOptions,
    },
    Clock,
    CacheRegistry,
    CachedRoutes,
    HostRequests,
    BreakwaterMetrics,
    BreakwaterHealthIndicator,
    GuardChecks,
    {
      provide: Switches,
      inject: [BREAKWATER_OPTIONS],
      useFactory: ({ disable }: BreakwaterOptions) => new Switches(disable),
    },
    {
      provide: RedisConnection,
      inject: [BREAKWATER_OPTIONS],
      useFactory: ({ redis, keyPrefix }: CheckedOptions) => new RedisConnection(redis, keyPrefix),
    },
  ],
  exports: [
    BREAKWATER_OPTIONS,
    Clock,
    Switches,
    RedisConnection,
    CacheRegistry,
    CachedRoutes,
    HostRequests,
    BreakwaterMetrics,
    BreakwaterHealthIndicator,
  ],
})
export class BaseModule implements NestModule, OnModuleInit, OnApplicationBootstrap {
  constructor(
    @Inject(BREAKWATER_OPTIONS) private readonly options: BreakwaterOptions,
    private readonly http: HttpAdapterHost,
    private readonly routes: CachedRoutes,
    private readonly guardChecks: GuardChecks,
    private readonly redis: RedisConnection,
    private readonly discovery: DiscoveryService,
    private readonly requests: HostRequests,
    modules: ModulesContainer,
    @Optional() @Inject(CacheBoot) private readonly cacheBoot?: CacheBoot,
  ) {
    startFirst(BaseModule, modules);
  }

  /** Nest calls this in an HTTP app, before it registers the routes. */
  configure(): void {
    this.guardChecks.moveLocksLast();
    if (this.cacheBoot) this.requests.attachTo(this.http.httpAdapter);
    if (this.options.serverTiming) addServerTiming(this.http.httpAdapter);
  }

  /**
   * Nest calls no hook when a boot fails, so nothing is opened until the wiring has been checked.
   */
  async onModuleInit(): Promise<void> {
    this.warnOfRequestScope();
    this.routes.register();
    if (this.runsAppCodeInRequests()) this.requests.follow();
    this.guardChecks.run();
    if (this.cacheBoot) await this.cacheBoot.run();
    else bindCacheableMethods(this.discovery, undefined);
    await this.redis.open();
  }

  onApplicationBootstrap(): void {
    if (this.cacheBoot) followGraphqlOperations(this.discovery);
  }

  /** Whether a method or a route's handler makes cached values. A loader belongs to no request. */
  private runsAppCodeInRequests(): boolean {
    return (
      hasCacheableMethods(this.discovery) ||
      markedRoutes(this.discovery, CACHED).some(
        ({ handler, controller }) =>
          this.routes.of(handler, controller)?.cache.settings.loads === 'nothing',
      )
    );
  }

  private warnOfRequestScope(): void {
    for (const provider of this.discovery.getProviders()) {
      const cache = cacheOfToken(provider.token);
      if (cache === undefined || provider.isDependencyTreeStatic()) continue;
      new Logger('Cache').error(
        `The cache "${cache}" cannot work, because it injects a request-scoped provider. A load ` +
          'belongs to no request: inject a singleton, and put what the request adds into the key.',
      );
    }
  }
}
