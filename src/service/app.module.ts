import { Module, type DynamicModule, type ModuleMetadata } from '@nestjs/common';
import { ScheduleModule } from '@nestjs/schedule';
import { TypeOrmModule } from '@nestjs/typeorm';
import { DataSource } from 'typeorm';
import { AdminModule } from './admin/admin.module.js';
import { ApiKeys } from './auth/api-keys.js';
import { AuthModule } from './auth/auth.module.js';
import { ConfigModule } from './config/config.module.js';
import type { Config } from './config/index.js';
import { DashboardModule } from './dashboard/dashboard.module.js';
import { HealthModule } from './health/health.module.js';
import {
  BinlogModule,
  BreakwaterModule,
  LockModule,
  ThrottleModule,
  type ThrottleOptions,
} from '../lib/index.js';
import { MetricsModule } from './metrics/metrics.module.js';
import { productCache } from './products/product.cache.js';
import { ProductsModule } from './products/products.module.js';

export type ExtraModules = NonNullable<ModuleMetadata['imports']>;

@Module({})
export class AppModule {
  static forRoot(config: Config, connected: DataSource, extraModules: ExtraModules): DynamicModule {
    return {
      module: AppModule,
      imports: [
        ConfigModule.forRoot(config),
        ScheduleModule.forRoot(),
        TypeOrmModule.forRootAsync({
          useFactory: () => connected.options,
          dataSourceFactory: () => Promise.resolve(connected),
        }),
        BreakwaterModule.forRootAsync({
          inject: [DataSource],
          useFactory: (dataSource: DataSource) => ({
            dataSource,
            redis: config.redis,
            keyPrefix: config.keyPrefix,
            // The server and the commands are one app, whichever script starts them.
            appName: config.keyPrefix,
            stalenessBoundMs: config.stalenessBoundMs,
            secondDeleteDelayMs: config.secondDeleteDelayMs,
            // Even if the throttle first waits for one Redis timeout, a read ends within a second.
            timeoutMs: 700,
            originMaxQps: config.originMaxQps,
            // Writes may hold as many connections again.
            originMaxConcurrency: Math.floor(config.database.poolSize * 0.4),
            transactionTimeoutMs: 5000,
            // The service has few caches, and each has a limit of its own.
            localTotalBytes: Number.MAX_SAFE_INTEGER,
            auditPerSecond: config.auditPerSecond,
            serverTiming: config.serverTiming,
            slowReadMs: config.slowReadMs,
            disable: config.disabledDefences,
          }),
        }),
        // MySQL decides between writers, so a write is safe without its lock.
        LockModule.forRoot({ locks: { product: { withoutRedis: 'proceed', holder: 'instance' } } }),
        ThrottleModule.forRootAsync({
          imports: [AuthModule],
          inject: [ApiKeys],
          useFactory: (keys: ApiKeys): ThrottleOptions => ({
            policies: config.throttle,
            clientOf: (request) => keys.identify(request, 'writer'),
          }),
        }),
        BinlogModule.forRoot({
          mode: config.binlog,
          tables: [{ table: 'products', cache: productCache.name }],
        }),
        ProductsModule.forRoot(config),
        AdminModule,
        HealthModule,
        MetricsModule,
        DashboardModule,
        ...extraModules,
      ],
    };
  }
}
