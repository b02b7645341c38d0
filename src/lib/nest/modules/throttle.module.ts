import { ConfigurableModuleBuilder, Global, Module } from '@nestjs/common';
import { DiscoveryModule, DiscoveryService } from '@nestjs/core';
import { RedisConnection } from '../../redis/redis-connection.js';
import { Clock } from '../../support/clock.js';
import { Switches } from '../../support/defences.js';
import { imported, markedRoutes } from '../support/wiring.js';
import { THROTTLE_OPTIONS, type ThrottleOptions } from '../../throttle/throttle.options.js';
import { THROTTLED, Throttles } from '../../throttle/throttles.js';

const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<ThrottleOptions>({
  optionsInjectionToken: THROTTLE_OPTIONS,
})
  .setClassMethodName('forRoot')
  .build();

/** Import once, with `forRoot` or `forRootAsync`, beside `BreakwaterModule`. */
@Global()
@Module({
  imports: [DiscoveryModule],
  providers: [
    {
      provide: Throttles,
      inject: [
        THROTTLE_OPTIONS,
        ...[RedisConnection, Clock, Switches].map((token) => ({ token, optional: true })),
      ],
      useFactory: (options: ThrottleOptions, redis: RedisConnection, clock: Clock, on: Switches) =>
        new Throttles(options, imported(redis, 'ThrottleModule', 'BreakwaterModule'), clock, on),
    },
  ],
  exports: [Throttles],
})
export class ThrottleModule extends ConfigurableModuleClass {
  constructor(throttles: Throttles, discovery: DiscoveryService) {
    super();
    for (const { name, mark } of markedRoutes<string>(discovery, THROTTLED)) {
      throttles.named(mark, `@Throttle() on ${name}`);
    }
  }
}
