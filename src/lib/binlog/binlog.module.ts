import { ConfigurableModuleBuilder, Global, Module } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { startFirst } from '../nest/support/start-first.js';
import { CacheCoreModule } from '../nest/modules/cache-core.module.js';
import { Binlog } from './binlog.js';
import { BINLOG_OPTIONS, type BinlogOptions } from './binlog.options.js';
import { CascadeWarning } from './cascade-warning.js';
import { Election } from './election.js';
import { FollowedTables } from './followed-tables.js';
import { Leader } from './leader.js';
import { Progress } from './progress.js';
import { Recorder } from './recorder.js';
import { BinlogServer } from './mysql/binlog-server.js';
import { LeaderLease } from './mysql/leader-lease.js';
import { SavedPosition } from './mysql/saved-position.js';
import { Database } from '../stores/database/database.js';

const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<BinlogOptions>({
  optionsInjectionToken: BINLOG_OPTIONS,
})
  .setClassMethodName('forRoot')
  .build();

const inject = [Database, FollowedTables];

function createServer(database: Database, { mappings }: FollowedTables): BinlogServer {
  if (database.dialect === 'mysql') return new BinlogServer(database, mappings);
  throw new Error('PostgreSQL has no binlog. Remove BinlogModule, and watch() the tables.');
}

/** Import once, with `forRoot` or `forRootAsync`, beside `BreakwaterModule`. */
@Global()
@Module({
  imports: [CacheCoreModule],
  providers: [
    FollowedTables,
    {
      provide: BinlogServer,
      inject,
      useFactory: createServer,
    },
    {
      provide: SavedPosition,
      inject,
      useFactory: (database: Database, { feed }: FollowedTables) =>
        new SavedPosition(database, feed),
    },
    {
      provide: LeaderLease,
      inject,
      useFactory: (database: Database, { feed }: FollowedTables) => new LeaderLease(database, feed),
    },
    Election,
    Progress,
    Recorder,
    Leader,
    Binlog,
    CascadeWarning,
  ],
  exports: [Binlog],
})
export class BinlogModule extends ConfigurableModuleClass {
  constructor(modules: ModulesContainer) {
    super();
    startFirst(BinlogModule, modules);
  }
}
