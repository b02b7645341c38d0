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
import { Counter, type Metric, prometheusContentType, Registry } from 'prom-client';
import { ApiKeys } from '../auth/api-keys.js';
import { CONFIG, type Config } from '../config/index.js';
import { Refusals } from '../http/limits/refusals.js';
import { BreakwaterMetrics } from '../../lib/index.js';
import { RequestTimes, type RouteTimes } from './request-times.js';
import { BUCKETS_MS } from './latency.js';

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
    // Nothing is counted twice: each scrape copies the service's plain counters.
    const own = [refused(refusals), answered(times.routes), durations(times.routes)];
    for (const metric of own) this.registry.registerMetric(metric);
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

function refused(refusals: Refusals): Metric {
  return new Counter({
    name: 'breakwater_http_refusals_total',
    help: 'Requests refused and connections closed at a limit.',
    labelNames: ['reason'],
    registers: [],
    collect(): void {
      this.reset();
      for (const [reason, count] of Object.entries(refusals.counts)) this.inc({ reason }, count);
    },
  });
}

function answered(routes: RouteTimes[]): Metric {
  return new Counter({
    name: 'breakwater_http_requests_total',
    help: 'Requests answered.',
    labelNames: ['method', 'route', 'status'],
    registers: [],
    collect(): void {
      this.reset();
      for (const { method, route, statuses } of routes) {
        for (const [status, count] of statuses) this.inc({ method, route, status }, count);
      }
    },
  });
}

/** prom-client's `Histogram` takes observations only one by one, but a registry asks only `get`. */
function durations(routes: RouteTimes[]): Metric {
  const name = 'breakwater_http_request_duration_seconds';
  const valuesOf = ({ method, route, histogram, totalMs }: RouteTimes): object[] => {
    const labels = { method, route };
    let count = 0;
    const buckets = BUCKETS_MS.map((ms, bucket) => ({
      metricName: `${name}_bucket`,
      labels: { ...labels, le: ms === Infinity ? '+Inf' : ms / 1000 },
      value: (count += histogram[bucket]!),
    }));
    if (count === 0) return [];
    return [
      ...buckets,
      { metricName: `${name}_sum`, labels, value: totalMs / 1000 },
      { metricName: `${name}_count`, labels, value: count },
    ];
  };
  const help = "From a request's arrival to the end of its answer.";
  const get = (): object => ({ name, help, type: 'histogram', values: routes.flatMap(valuesOf) });
  return { name, get } as unknown as Metric;
}
