import { Global, Module } from '@nestjs/common';
import { BaseModule } from './base.module.js';
import { BREAKWATER_OPTIONS, type BreakwaterOptions } from './breakwater.options.js';
import { Auditor } from '../../cache/audit/auditor.js';
import { Bus } from '../../cache/bus.js';
import { Caches } from '../../changes/caches.js';
import { TransactionRunner } from '../../database/transaction-runner.js';
import { ChangeFeed } from '../../changes/change-feed.js';
import { DirtyKeys } from '../../changes/dirty-keys.js';
import { Epoch } from '../../changes/epoch.js';
import { Heartbeat } from '../../changes/heartbeat.js';
import { Invalidator } from '../../cache/invalidator.js';
import { Outbox } from '../../changes/outbox.js';
import { Timing } from '../../changes/timing.js';
import { Transactions } from '../../changes/transactions.js';
import { Trust } from '../../changes/trust.js';
import { Mysql } from '../../database/mysql.js';
import { Fleet } from '../../cache/avalanche/fleet.js';
import { Gate } from '../../cache/avalanche/gate.js';
import { CacheServices } from '../../cache/cache-services.js';

const SERVICES = [
  Timing,
  Trust,
  Bus,
  Epoch,
  Outbox,
  Invalidator,
  Heartbeat,
  DirtyKeys,
  TransactionRunner,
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
    { provide: Caches, useExisting: Invalidator },
    ...SERVICES,
  ],
  exports: [Mysql, Caches, ...SERVICES],
})
export class CacheCoreModule {}
