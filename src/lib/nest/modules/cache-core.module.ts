import { type FactoryProvider, Global, Module, type Type } from '@nestjs/common';
import { DiscoveryModule, ModulesContainer } from '@nestjs/core';
import { Auditor } from '../../audit/auditor.js';
import { Fleet } from '../../core/avalanche/fleet.js';
import { Gate, Loads } from '../../core/avalanche/gate.js';
import { Build } from '../../caches/build.js';
import { Bus } from '../../core/copies/bus.js';
import { CacheFactory } from '../../caches/cache-factory.js';
import { Callers } from '../../caches/callers.js';
import { Caches, WritePath } from '../../core/write.js';
import { LoadScopes } from '../../caches/load-scope.js';
import { SlowReads } from '../../support/tracing/slow-reads.js';
import { CacheService } from '../../caches/cache.service.js';
import { CachedCalls } from '../../caches/cached-calls.js';
import { DefinedCaches } from '../../caches/defined-caches.js';
import { LoaderReads } from '../../caches/loader-reads.js';
import { CacheRegistry } from '../../caches/cache-registry.js';
import { Shared } from '../../core/shared.js';
import { CatchUp } from '../../core/log/catch-up.js';
import { ChangeFeed } from '../../core/penetration/existing-keys.js';
import { Freshness } from '../../core/log/freshness.js';
import { Handover } from '../../core/log/handover.js';
import { Heartbeat } from '../../core/log/heartbeat.js';
import { History } from '../../core/log/history.js';
import { Mover } from '../../core/log/mover.js';
import { Outbox } from '../../core/log/outbox.js';
import { PendingWrites } from '../../core/log/pending-writes.js';
import { Recovery } from '../../core/log/recovery.js';
import { OwnWrites } from '../../rows/own-writes.js';
import { SchemaGuard } from '../../rows/schema-guard.js';
import { WatchedTables } from '../../rows/watched-tables.js';
import { Timing } from '../../core/log/timing.js';
import { Transactions } from '../../transactions/transactions.js';
import { ChangeTables } from '../../stores/database/change-tables.js';
import { InstanceTable } from '../../stores/database/instance-table.js';
import { Database } from '../../stores/database/database.js';
import { openPool } from '../../stores/database/open-pool.js';
import { TransactionRunner } from '../../stores/database/transaction-runner.js';
import { HostStatements } from '../../host/host-statements.js';
import { ConnectionProbe } from '../../host/connection-probe.js';
import { Relations } from '../../host/relations.js';
import { LoadInspector } from '../../host/load-inspector.js';
import { BREAKWATER_OPTIONS } from '../../support/options.js';
import { Deriver } from '../../derived/deriver.js';
import { dependenciesOf } from '../wiring.js';
import { BaseModule } from './base.module.js';
import type { BreakwaterOptions, CheckedOptions } from './breakwater.options.js';
import { CacheBoot } from './cache-boot.js';

const SERVICES: Type[] = [
  ChangeTables,
  InstanceTable,
  TransactionRunner,

  HostStatements,
  ConnectionProbe,
  Relations,
  LoadInspector,

  Timing,
  History,
  PendingWrites,
  Freshness,
  Outbox,
  Mover,
  Recovery,
  Handover,
  Heartbeat,
  WatchedTables,
  OwnWrites,
  SchemaGuard,
  Deriver,
  Transactions,
  ChangeFeed,

  Bus,
  WritePath,
  Fleet,
  LoadScopes,
  Callers,
  SlowReads,
  Gate,
  CatchUp,
  Shared,
  CacheFactory,
  DefinedCaches,
  CachedCalls,
  LoaderReads,
  CacheService,
  Auditor,

  CacheBoot,
];

/** The classes are listed now, before a lazily loaded module can join them in some instances only. */
function createBuild(
  options: CheckedOptions,
  container: ModulesContainer,
  database: Database | undefined,
): Build | undefined {
  if (!database) return undefined;
  const modules = [...container.values()];
  const classes = modules.flatMap(({ providers, controllers, injectables }) =>
    [...providers.values(), ...controllers.values(), ...injectables.values()].map(
      ({ metatype }) => metatype,
    ),
  );
  const root = modules.find(({ name }) => name !== 'InternalCoreModule')?.name;
  return new Build(options, { root, classes }, database);
}

async function createDatabase(
  { dataSource, pool, url }: BreakwaterOptions,
  modules: ModulesContainer,
): Promise<Database | undefined> {
  if ([dataSource, pool, url].filter(Boolean).length > 1) {
    throw new Error('Pass only one of `dataSource`, `pool` and `url` to BreakwaterModule.forRoot.');
  }
  if (url) {
    const own = await openPool(url);
    return new Database(own, () => own.end()).withOwnConnections();
  }
  const source = dataSource ?? pool;
  if (source) return new Database(source).withOwnConnections();
  if (!usesAnyService(modules)) return undefined;
  throw new Error(
    'A cache needs a database. Pass `dataSource`, `pool` or `url` to BreakwaterModule.forRoot.',
  );
}

function usesAnyService(modules: ModulesContainer): boolean {
  const ours = new Set<unknown>([Database, ...SERVICES]);
  return [...modules.values()]
    .filter(({ metatype }) => metatype !== CacheCoreModule)
    .flatMap(({ providers, controllers }) => [...providers.values(), ...controllers.values()])
    .flatMap(({ inject, metatype }) => inject ?? (metatype ? dependenciesOf(metatype) : []))
    .some((dependency) => ours.has(dependency));
}

/** `forRootAsync` cannot tell in advance whether there will be a database. */
function ifThereIsADatabase(Service: Type): FactoryProvider {
  return {
    provide: Service,
    inject: [Database, ...dependenciesOf(Service)],
    useFactory: (database: unknown, ...dependencies: unknown[]) =>
      database && new Service(...dependencies),
  };
}

/**
 * The providers that need the database. An app with only locks and throttles has none, and then they
 * are all undefined.
 */
@Global()
@Module({
  imports: [BaseModule, DiscoveryModule],
  providers: [
    {
      provide: Database,
      inject: [BREAKWATER_OPTIONS, ModulesContainer],
      useFactory: createDatabase,
    },
    {
      provide: Build,
      inject: [BREAKWATER_OPTIONS, ModulesContainer, Database],
      useFactory: createBuild,
    },
    { provide: Caches, useExisting: CacheRegistry },
    { provide: Loads, useExisting: LoadScopes },
    ...SERVICES.map(ifThereIsADatabase),
  ],
  exports: [Database, ...SERVICES],
})
export class CacheCoreModule {}
