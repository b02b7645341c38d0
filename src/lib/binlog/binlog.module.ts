import { ConfigurableModuleBuilder, Global, Module } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { startFirst } from '../nest/wiring.js';
import { CacheCoreModule } from '../nest/modules/cache-core.module.js';
import { Binlog } from './binlog.js';
import { BINLOG_OPTIONS, type BinlogOptions } from './binlog.options.js';
import { Election } from './election.js';
import { FollowedTables } from './followed-tables.js';
import { Leader } from './leader.js';
import { Recorder } from './recorder.js';
import { BinlogServer } from './binlog-server.js';

const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<BinlogOptions>({
  optionsInjectionToken: BINLOG_OPTIONS,
})
  .setClassMethodName('forRoot')
  .build();

/** Import once, with `forRoot` or `forRootAsync`, beside `BreakwaterModule`. */
@Global()
@Module({
  imports: [CacheCoreModule],
  providers: [FollowedTables, BinlogServer, Election, Recorder, Leader, Binlog],
  exports: [Binlog],
})
export class BinlogModule extends ConfigurableModuleClass {
  constructor(modules: ModulesContainer) {
    super();
    startFirst(BinlogModule, modules);
  }
}
