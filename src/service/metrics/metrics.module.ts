import { Module } from '@nestjs/common';
import { AuthModule } from '../auth/auth.module.js';
import { MetricsController } from './metrics.controller.js';
import { RequestTimes } from './request-times.js';
import { Instruments } from './stats/counts.js';
import { FleetReports } from './stats/fleet-reports.js';
import { FlushWatch } from './stats/flush-watch.js';
import { Reporter } from './stats/reporter.js';
import { ReportsInRedis } from './stats/reports-in-redis.js';
import { StatsController } from './stats/stats.controller.js';

/** `/metrics` for this instance, and `/admin/stats` for the fleet. */
@Module({
  imports: [AuthModule],
  controllers: [MetricsController, StatsController],
  providers: [RequestTimes, Instruments, FlushWatch, Reporter, ReportsInRedis, FleetReports],
})
export class MetricsModule {}
