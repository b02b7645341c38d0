import { ConfigurableModuleBuilder, Global, Module } from '@nestjs/common';
import { BREAKWATER_OPTIONS, type BreakwaterOptions } from './breakwater.options.js';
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
  providers: [
    Clock,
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
  exports: [BREAKWATER_OPTIONS, Clock, Switches, RedisConnection],
})
export class BreakwaterModule extends ConfigurableModuleClass {}
