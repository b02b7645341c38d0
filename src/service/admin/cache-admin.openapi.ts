import { ApiBearerAuth, ApiParam, ApiQuery, ApiResponse } from '@nestjs/swagger';
import { z } from 'zod';
import { ApiAnswer, ApiExample, ApiProblem, ApiTransaction, route } from '../http/openapi.js';
import { MAX_HOT_KEYS } from '../../lib/index.js';
import type { HotKeyStats } from '../../lib/hot-keys/hot-keys.js';
import type { Refresh } from '../../lib/core/read.js';
import { MAX_WARM_UP_IDS, warmUpSchema } from './cache-admin.schemas.js';

const share = z.number().min(0).max(1);
const hotKeys = z.object({
  scope: z.enum(['fleet', 'instance']),
  readsPerSecond: z.number(),
  concentration: z.object({ top1: share, top10: share, top100: share }),
  keys: z.array(z.object({ key: z.string(), readsPerSecond: z.number(), share })),
}) satisfies z.ZodType<HotKeyStats>;

const warmed = z.object({
  loaded: z.uint32(),
  fresh: z.uint32(),
  absent: z.uint32(),
  skipped: z.uint32(),
  failed: z.uint32(),
}) satisfies z.ZodType<Record<Refresh, number>>;

function adminRoute(summary: string, ...decorators: MethodDecorator[]): () => MethodDecorator {
  return route(summary, ApiBearerAuth(), ...decorators);
}

const needsBoth = ApiProblem(
  503,
  'cache-untrusted',
  'Redis or MySQL is unavailable, or MySQL has just been restored.',
);

/** What the routes of `CacheAdminController` tell OpenAPI. */
export const Docs = {
  hotKeys: adminRoute(
    'List the products that are read most, and how concentrated the reads are',
    ApiQuery({
      name: 'limit',
      required: false,
      schema: { type: 'integer', minimum: 1, maximum: MAX_HOT_KEYS, default: MAX_HOT_KEYS },
    }),
    ApiAnswer(200, hotKeys, {
      scope: 'fleet',
      readsPerSecond: 1000,
      concentration: { top1: 0.12, top10: 0.35, top100: 0.61 },
      keys: [{ key: '7', readsPerSecond: 120, share: 0.12 }],
    }),
  ),

  invalidate: adminRoute(
    'Drop every cached copy of one product',
    ApiParam({ name: 'id', type: String, example: '1' }),
    ApiResponse({ status: 204, description: 'Invalidated, whether or not the product exists.' }),
    ApiTransaction,
  ),

  invalidateAll: adminRoute(
    'Outdate everything that is cached',
    ApiResponse({
      status: 202,
      description:
        'Within the staleness bound, every instance treats its copies as misses. It needs no Redis.',
    }),
    ApiTransaction,
  ),

  warmUp: adminRoute(
    `Load up to ${MAX_WARM_UP_IDS} products, or else those read most, behind the readers`,
    ApiExample(warmUpSchema, { ids: ['1', '2', '3'] }, false),
    ApiAnswer(200, warmed, { loaded: 2, fresh: 1, absent: 0, skipped: 0, failed: 0 }),
    needsBoth,
  ),

  rebuildFilter: adminRoute(
    'Rebuild the Bloom filter, and wait for it',
    ApiAnswer(200, z.object({ keys: z.uint32() }), { keys: 100_000 }),
    ApiProblem(
      409,
      'rebuild-running',
      'The filter is being rebuilt already, as it is just after invalidate-all.',
    ),
    ApiProblem(503, 'rebuild-failed', 'MySQL or Redis failed during the rebuild.'),
    needsBoth,
  ),
};
