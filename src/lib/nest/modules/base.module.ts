import { Global, Inject, Module, type OnModuleInit, Optional } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { type BreakwaterOptions, checkedOptions, GIVEN_OPTIONS } from './breakwater.options.js';
import { CacheRegistry } from '../../cache/cache-registry.js';
import { CachedRoutes } from '../cache/cached-routes.js';
import { Mysql } from '../../database/mysql.js';
import { upgradeTables } from '../../database/upgrade-tables.js';
import { RedisConnection } from '../../redis/redis-connection.js';
import { Clock } from '../../support/clock.js';
import { Switches } from '../../support/defences.js';
import { BREAKWATER_OPTIONS } from '../../support/options-token.js';

/**
 * What caches, locks and throttles share. A cache imports it too, so that a forgotten `forRoot`
 * ends in one clear error here, and not in whichever provider Nest fails to resolve first.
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
export class BaseModule implements OnModuleInit {
  constructor(
    private readonly routes: CachedRoutes,
    private readonly redis: RedisConnection,
    @Optional() @Inject(Mysql) private readonly mysql?: Mysql,
  ) {}

  /** Nest calls no hook when a boot fails, so nothing is opened until the wiring has been checked. */
  async onModuleInit(): Promise<void> {
    this.routes.register();
    if (this.mysql) {
      await this.mysql.requireTables();
      await upgradeTables(this.mysql);
    }
    await this.redis.open();
  }
}
