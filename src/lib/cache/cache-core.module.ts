import { Global, Module } from '@nestjs/common';
import { BaseModule } from '../base.module.js';
import { BREAKWATER_OPTIONS, type BreakwaterOptions } from '../breakwater.options.js';
import { Auditor } from '../invalidation/audit/auditor.js';
import { Bus } from '../invalidation/bus.js';
import { ChangeFeed } from '../invalidation/change-feed.js';
import { DirtyKeys } from '../invalidation/dirty-keys.js';
import { Epoch } from '../invalidation/epoch.js';
import { Heartbeat } from '../invalidation/heartbeat.js';
import { Invalidator } from '../invalidation/invalidator.js';
import { Outbox } from '../invalidation/outbox.js';
import { Timing } from '../invalidation/timing.js';
import { Transactions } from '../invalidation/transactions.js';
import { Trust } from '../invalidation/trust.js';
import { Mysql } from '../mysql/mysql.js';
import { Fleet } from './avalanche/fleet.js';
import { Gate } from './avalanche/gate.js';
import { CacheServices } from './cache-services.js';

const SERVICES = [
  Timing,
  Trust,
  Bus,
  Epoch,
  Outbox,
  Invalidator,
  Heartbeat,
  DirtyKeys,
  Transactions,
  ChangeFeed,
  Fleet,
  Gate,
  CacheServices,
  Auditor,
];

function createMysql({ dataSource }: BreakwaterOptions): Mysql {
  if (dataSource) return new Mysql(dataSource);
  throw new Error('A cache needs MySQL. Pass `dataSource` to BreakwaterModule.forRoot.');
}

/** All that needs MySQL. The first cache brings it in, so locks and throttles can do without. */
@Global()
@Module({
  imports: [BaseModule],
  providers: [
    { provide: Mysql, inject: [BREAKWATER_OPTIONS], useFactory: createMysql },
    ...SERVICES,
  ],
  exports: [Mysql, ...SERVICES],
})
export class CacheCoreModule {}
