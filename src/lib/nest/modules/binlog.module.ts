import { ConfigurableModuleBuilder, Global, Module } from '@nestjs/common';
import { CacheCoreModule } from './cache-core.module.js';
import { Binlog } from '../../changes/binlog/binlog.js';
import { BINLOG_OPTIONS, type BinlogOptions } from '../../changes/binlog/binlog.options.js';

const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<BinlogOptions>({
  optionsInjectionToken: BINLOG_OPTIONS,
})
  .setClassMethodName('forRoot')
  .build();

/** Import once, with `forRoot` or `forRootAsync`, beside `BreakwaterModule` and `LockModule`. */
@Global()
@Module({ imports: [CacheCoreModule], providers: [Binlog], exports: [Binlog] })
export class BinlogModule extends ConfigurableModuleClass {}
