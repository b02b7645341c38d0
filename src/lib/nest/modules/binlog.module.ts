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
import { Mysql } from '../../database/mysql.js';

const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<BinlogOptions>({
  optionsInjectionToken: BINLOG_OPTIONS,
})
  .setClassMethodName('forRoot')
  .build();

const inject = [Mysql, FollowedTables];

/** Import once, with `forRoot` or `forRootAsync`, beside `BreakwaterModule`. */
@Global()
@Module({
  imports: [CacheCoreModule],
  providers: [
    FollowedTables,
    {
      provide: BinlogServer,
      inject,
      useFactory: (mysql: Mysql, { mappings }: FollowedTables) => new BinlogServer(mysql, mappings),
    },
    {
      provide: SavedPosition,
      inject,
      useFactory: (mysql: Mysql, { feed }: FollowedTables) => new SavedPosition(mysql, feed),
    },
    {
      provide: LeaderLease,
      inject,
      useFactory: (mysql: Mysql, { feed }: FollowedTables) => new LeaderLease(mysql, feed),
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
