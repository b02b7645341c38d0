import { Controller, Get, Header, HttpStatus, ServiceUnavailableException } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import { HealthCheckService, type HealthCheckResult } from '@nestjs/terminus';
import { ApiProblem } from '../http/openapi.js';
import { ProblemException } from '../http/problem.js';
import { BreakwaterHealthIndicator, type HealthReport } from '../../lib/index.js';
import { Readiness } from './readiness.js';

@ApiTags('health')
@ApiOkResponse({
  description:
    '`status` is `ok`, or `degraded` while Redis or MySQL is away, or MySQL is read-only.',
})
@Controller('health')
export class HealthController {
  constructor(
    private readonly terminus: HealthCheckService,
    private readonly breakwater: BreakwaterHealthIndicator,
    private readonly readiness: Readiness,
  ) {}

  /** A restart mends neither store and loses the local cache, so this never fails. */
  @Get('live')
  @Header('Cache-Control', 'no-store')
  @ApiOperation({ summary: 'Whether the process answers' })
  live(): Promise<HealthCheckResult> {
    return this.terminus.check([() => this.breakwater.stores()]);
  }

  @Get('ready')
  @Header('Cache-Control', 'no-store')
  @ApiOperation({ summary: 'Whether to send this instance traffic' })
  @ApiProblem(503, 'not-ready', 'The instance is draining, or has nothing to serve.', {
    details: { traffic: { status: 'down' } },
  })
  ready(): Promise<HealthCheckResult> {
    return this.terminus
      .check([() => this.breakwater.stores(), () => this.traffic()])
      .catch(notReady);
  }

  private traffic(): HealthReport {
    if (!this.readiness.isDraining) return this.breakwater.traffic();
    return { traffic: { status: 'down', message: 'The instance is draining.' } };
  }
}

function notReady(error: unknown): never {
  if (!(error instanceof ServiceUnavailableException)) throw error;
  const { details } = error.getResponse() as HealthCheckResult;
  const reason = details.traffic?.message ?? 'The instance is shutting down.';
  throw new ProblemException(HttpStatus.SERVICE_UNAVAILABLE, 'not-ready', reason, { details });
}
