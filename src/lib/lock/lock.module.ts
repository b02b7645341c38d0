import { ConfigurableModuleBuilder, Global, Module } from '@nestjs/common';
import { RedisConnection } from '../stores/redis/redis-connection.js';
import { Clock } from '../support/clock.js';
import { Switches } from '../support/defences.js';
import { imported } from '../nest/wiring.js';
import { LOCK_OPTIONS, type LockOptions } from './lock.options.js';
import { Locks } from './locks.js';

const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<LockOptions>({
  optionsInjectionToken: LOCK_OPTIONS,
})
  .setClassMethodName('forRoot')
  .build();

function createLocks(
  options: LockOptions,
  given: RedisConnection | undefined,
  clock: Clock,
  switches: Switches,
): Locks {
  const redis = imported(given, 'LockModule', 'BreakwaterModule').require('LockModule');
  const locks = new Locks(options, redis, clock, switches);
  // The locks must be released before Redis closes. A shutdown hook could not ensure that, because
  // the order of hooks differs between versions of Nest.
  redis.beforeClose(() => locks.close());
  return locks;
}

/** Import once, with `forRoot` or `forRootAsync`, beside `BreakwaterModule`. */
@Global()
@Module({
  providers: [
    {
      provide: Locks,
      inject: [
        LOCK_OPTIONS,
        ...[RedisConnection, Clock, Switches].map((token) => ({ token, optional: true })),
      ],
      useFactory: createLocks,
    },
  ],
  exports: [Locks],
})
export class LockModule extends ConfigurableModuleClass {}
