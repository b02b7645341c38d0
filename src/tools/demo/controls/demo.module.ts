import { type DynamicModule, Module } from '@nestjs/common';
import { AuthModule } from '../../../service/auth/auth.module.js';
import { RedisConnection } from '../../../lib/index.js';
import { DemoControls, type DemoSetting } from './demo-controls.js';
import { DemoController } from './demo.controller.js';

/** Only `breakwater demo` imports this. Under `serve` its routes do not exist. */
@Module({ imports: [AuthModule], controllers: [DemoController] })
export class DemoModule {
  static on(setting: DemoSetting): DynamicModule {
    const useFactory = (redis: RedisConnection): DemoControls => new DemoControls(setting, redis);
    return {
      module: DemoModule,
      providers: [{ provide: DemoControls, inject: [RedisConnection], useFactory }],
    };
  }
}
