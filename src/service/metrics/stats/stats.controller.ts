import { Controller, Get, Header, Inject } from '@nestjs/common';
import { ApiBearerAuth, ApiOkResponse, ApiOperation, ApiTags } from '@nestjs/swagger';
import { RequiresKey } from '../../auth/requires-key.js';
import { CONFIG, type Config } from '../../config/index.js';
import { FleetReports } from './fleet-reports.js';
import { type Stats, summarise } from './stats.js';

@ApiTags('admin')
@ApiBearerAuth()
@RequiresKey('admin')
@Controller('admin/stats')
export class StatsController {
  constructor(
    @Inject(CONFIG) private readonly config: Config,
    private readonly reports: FleetReports,
  ) {}

  @Get()
  @Header('Cache-Control', 'no-store')
  @ApiOperation({
    summary: "The hit rate per layer, MySQL's headroom and how concentrated the traffic is",
  })
  @ApiOkResponse({
    description: 'For the whole fleet, or for this instance while both stores are away.',
  })
  async stats(): Promise<Stats> {
    return summarise(await this.reports.gather(), this.config.stalenessBoundMs);
  }
}
