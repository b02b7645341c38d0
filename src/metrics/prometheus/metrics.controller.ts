import { Controller, Get, Header, Inject, Req } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiProduces, ApiTags } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import { prometheusContentType } from 'prom-client';
import { ApiKeys } from '../../auth/api-keys.js';
import { CONFIG, type Config } from '../../config/index.js';
import { Instruments } from '../instruments.js';
import { registryOf } from './registry.js';

@ApiTags('monitoring')
@Controller('metrics')
export class MetricsController {
  constructor(
    @Inject(CONFIG) private readonly config: Config,
    private readonly keys: ApiKeys,
    private readonly instruments: Instruments,
  ) {}

  @Get()
  @Header('Content-Type', prometheusContentType)
  @Header('Cache-Control', 'no-store')
  @ApiOperation({ summary: "This instance's metrics, for Prometheus" })
  @ApiProduces('text/plain')
  @ApiOkResponse({ description: 'Public, unless METRICS_KEYS is set.' })
  scrape(@Req() request: FastifyRequest): Promise<string> {
    if (this.config.metricsKeys.length > 0) this.keys.require(request, 'scraper');
    return registryOf(this.instruments.read()).metrics();
  }
}
