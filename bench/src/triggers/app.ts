// An app with a cache for each of the two watched tables, in a process of its own.
import { Controller, Get, Param, ParseIntPipe, Res } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import {
  BreakwaterModule,
  CacheService,
  defineCache,
  type DefinedCache,
  keys,
} from '../../../dist/src/lib/index.js';
import { REDIS_URL, servePeer } from '../peers/peer.js';
import { connect } from '../servers.js';
import { otherRows, watchedRows } from './tables.js';

const HOUR_MS = 3_600_000;
const dataSource = await connect(process.env.DATABASE_URL!);

function cacheOf(name: string, table: typeof otherRows): DefinedCache<number> {
  return defineCache({
    name,
    key: keys.integer,
    ttlMs: HOUR_MS,
    async load(ids) {
      const sql = `SELECT * FROM ${name} WHERE id IN (${ids.join()})`;
      const rows: { id: number }[] = await dataSource.query(sql);
      return rows.map((row) => [row.id, row] as const);
    },
    dependsOn: (id) => [table.where({ id })],
  });
}

const caches = {
  watched: cacheOf('watched_rows', watchedRows),
  other: cacheOf('other_rows', otherRows),
};

@Controller()
class RowsController {
  constructor(private readonly cache: CacheService) {}

  @Get('rows/:cache/:id')
  async find(
    @Param('cache') name: keyof typeof caches,
    @Param('id', ParseIntPipe) id: number,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<unknown> {
    const { value, source } = await this.cache.read(caches[name], id);
    void reply.header('Cache-Status', `bench; detail=${source}`);
    return value;
  }
}

await servePeer({
  imports: [
    BreakwaterModule.forRoot({ dataSource, redis: { url: REDIS_URL }, keyPrefix: 'bench' }),
    BreakwaterModule.forFeature([watchedRows, otherRows, ...Object.values(caches)]),
  ],
  controllers: [RowsController],
});
