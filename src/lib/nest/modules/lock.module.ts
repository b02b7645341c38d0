import {
  ConfigurableModuleBuilder,
  Global,
  Module,
  type OnApplicationShutdown,
} from '@nestjs/common';
import { RedisConnection } from '../../redis/redis-connection.js';
import { Clock } from '../../support/clock.js';
import { Switches } from '../../support/defences.js';
import { imported } from '../support/wiring.js';
import { LOCK_OPTIONS, type LockOptions } from '../../lock/lock.options.js';
import { Locks } from '../../lock/locks.js';

const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<LockOptions>({
  optionsInjectionToken: LOCK_OPTIONS,
})
  .setClassMethodName('forRoot')
  .build();

/** Nest stops global modules last. This one is not global, so Redis is still open for it. */
@Module({})
class LockLifecycleModule implements OnApplicationShutdown {
  constructor(private readonly locks: Locks) {}

  onApplicationShutdown(): Promise<void> {
    return this.locks.close();
  }
}

/** Import once, with `forRoot` or `forRootAsync`, beside `BreakwaterModule`. */
@Global()
@Module({
  imports: [LockLifecycleModule],
  providers: [
    {
      provide: Locks,
      inject: [
        LOCK_OPTIONS,
        ...[RedisConnection, Clock, Switches].map((token) => ({ token, optional: true })),
      ],
      useFactory: (options: LockOptions, redis: RedisConnection, clock: Clock, on: Switches) =>
        new Locks(options, imported(redis, 'LockModule', 'BreakwaterModule'), clock, on),
    },
  ],
  exports: [Locks],
})
export class LockModule extends ConfigurableModuleClass {}
