import { Controller, Get } from '@nestjs/common';
import { HealthCheckService } from '@nestjs/terminus';
import { BreakwaterHealthIndicator, BreakwaterMetrics } from 'nestjs-breakwater-core';
import { Registry } from 'prom-client';
import { forTerminus } from './terminus.js';

@Controller()
export class ProbesController {
  private readonly registry = new Registry();

  constructor(
    private readonly terminus: HealthCheckService,
    private readonly breakwater: BreakwaterHealthIndicator,
    metrics: BreakwaterMetrics,
  ) {
    metrics.addTo(this.registry);
  }

  @Get('health')
  health(): Promise<object> {
    return this.terminus.check([
      () => forTerminus(this.breakwater.stores()),
      () => forTerminus(this.breakwater.traffic()),
    ]);
  }

  @Get('metrics')
  metrics(): Promise<string> {
    return this.registry.metrics();
  }
}
