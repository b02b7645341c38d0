import { ConfigurableModuleBuilder, Global, Module } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { startFirst } from '../support/start-first.js';
import { CacheCoreModule } from './cache-core.module.js';
import { Binlog } from '../../changes/binlog/binlog.js';
import { BINLOG_OPTIONS, type BinlogOptions } from '../../changes/binlog/binlog.options.js';
import { CascadeWarning } from '../../changes/binlog/cascade-warning.js';
import { Election } from '../../changes/binlog/election.js';
import { FollowedTables } from '../../changes/binlog/followed-tables.js';
import { Leader } from '../../changes/binlog/leader.js';
import { Progress } from '../../changes/binlog/progress.js';
import { Recorder } from '../../changes/binlog/recorder.js';
import { BinlogServer } from '../../database/binlog/binlog-server.js';
import { LeaderLease } from '../../database/binlog/leader-lease.js';
import { SavedPosition } from '../../database/binlog/saved-position.js';
import { Database } from '../../database/database.js';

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
