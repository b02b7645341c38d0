import { ConfigurableModuleBuilder, Global, Module } from '@nestjs/common';
import { RedisConnection } from '../stores/redis/redis-connection.js';
import { Clock } from '../support/clock.js';
import { Switches } from '../support/defences.js';
import { imported } from '../nest/wiring.js';
import { THROTTLE_OPTIONS, type ThrottleOptions } from './throttle.options.js';
import { Throttles } from './throttles.js';

const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<ThrottleOptions>({
  optionsInjectionToken: THROTTLE_OPTIONS,
})
  .setClassMethodName('forRoot')
  .build();

/** Import once, with `forRoot` or `forRootAsync`, beside `BreakwaterModule`. */
@Global()
@Module({
  providers: [
    {
      provide: Throttles,
      inject: [
        THROTTLE_OPTIONS,
        ...[RedisConnection, Clock, Switches].map((token) => ({ token, optional: true })),
      ],
      useFactory: (options: ThrottleOptions, redis: RedisConnection, clock: Clock, on: Switches) =>
        new Throttles(
          options,
          imported(redis, 'ThrottleModule', 'BreakwaterModule').require('ThrottleModule'),
          clock,
          on,
        ),
    },
  ],
  exports: [Throttles],
})
export class ThrottleModule extends ConfigurableModuleClass {}
