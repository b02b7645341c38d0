import { ConfigurableModuleBuilder, type DynamicModule, Global, Module } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { BREAKWATER_OPTIONS, type BreakwaterOptions } from './breakwater.options.js';
import { type CacheFeature, cacheFeatureModule } from './cache/cache-feature.js';
import { CacheRegistry } from './cache/cache-registry.js';
import { CachedRoutes } from './cache/cached-routes.js';
import { RedisConnection } from './redis/redis-connection.js';
import { Clock } from './support/clock.js';
import { Switches } from './support/defences.js';

const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<BreakwaterOptions>({
  optionsInjectionToken: BREAKWATER_OPTIONS,
})
  .setClassMethodName('forRoot')
  .build();

/** Import once, with `forRoot` or `forRootAsync`. It adds no guard or interceptor to any route. */
@Global()
@Module({
  imports: [DiscoveryModule],
  providers: [
    Clock,
    CacheRegistry,
    CachedRoutes,
    {
      provide: Switches,
      inject: [BREAKWATER_OPTIONS],
      useFactory: ({ disable }: BreakwaterOptions) => new Switches(disable),
    },
    {
      provide: RedisConnection,
      inject: [BREAKWATER_OPTIONS],
      useFactory: ({ redis, keyPrefix }: BreakwaterOptions) =>
        new RedisConnection(redis, keyPrefix),
    },
  ],
  exports: [BREAKWATER_OPTIONS, Clock, Switches, RedisConnection, CacheRegistry, CachedRoutes],
})
export class BreakwaterModule extends ConfigurableModuleClass {
  /** Declares a cache, once, for the whole app. */
  static forFeature<T>(feature: CacheFeature<T>): DynamicModule {
    return cacheFeatureModule(feature);
  }
}
