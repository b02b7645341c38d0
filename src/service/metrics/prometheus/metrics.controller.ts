import { Controller, Get, Header, Inject, Req } from '@nestjs/common';
import {
  ApiBearerAuth,
  ApiOkResponse,
  ApiOperation,
  ApiProduces,
  ApiSecurity,
  ApiTags,
} from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import { prometheusContentType, Registry } from 'prom-client';
import { ApiKeys } from '../../auth/api-keys.js';
import { CONFIG, type Config } from '../../config/index.js';
import { Refusals } from '../../http/limits/refusals.js';
import { BreakwaterMetrics } from '../../../lib/index.js';
import { RequestTimes } from '../request-times.js';
import { httpMetrics } from './http-metrics.js';

@ApiTags('monitoring')
@Controller('metrics')
export class MetricsController {
  private readonly registry = new Registry();

  constructor(
    @Inject(CONFIG) private readonly config: Config,
    private readonly keys: ApiKeys,
    library: BreakwaterMetrics,
    times: RequestTimes,
    refusals: Refusals,
  ) {
    library.addTo(this.registry);
    for (const metric of httpMetrics(times, refusals)) this.registry.registerMetric(metric);
  }

  @Get()
  @Header('Content-Type', prometheusContentType)
  @Header('Cache-Control', 'no-store')
  @ApiOperation({ summary: "This instance's metrics, for Prometheus" })
  @ApiProduces('text/plain')
  @ApiOkResponse({ description: 'Public, unless METRICS_KEYS is set.' })
  // The empty requirement makes the key optional.
  @ApiSecurity({})
  @ApiBearerAuth()
  scrape(@Req() request: FastifyRequest): Promise<string> {
    if (this.config.metricsKeys.length > 0) this.keys.require(request, 'scraper');
    return this.registry.metrics();
  }
}
