// What the routes for products, lists and deductions share in OpenAPI.
import { applyDecorators } from '@nestjs/common';
import { ApiBearerAuth, ApiHeader, ApiParam, ApiResponse } from '@nestjs/swagger';
import { z } from 'zod';
import { ApiProblem, ApiTransaction, textHeader } from '../http/openapi.js';
import { PRODUCT_STATUSES } from './product.entity.js';
import type { Product } from './product.js';

/**
 * For the examples of writes, so that they work in any order and change no real product. The page
 * gives them real values: see `http/docs/public/placeholders.js`.
 */
export const PLACEHOLDER = {
  /** Of the sample product, which starts with 40 in stock. */
  id: '{{sampleId}}',
  /** Of the same product. */
  sku: '{{sampleSku}}',
  /** No product has it. */
  newSku: '{{newSku}}',
  /** Of the basket that the reader last checked out. */
  deductionId: '{{deductionId}}',
};

export const product = z.object({
  id: z.string().regex(/^\d+$/),
  sku: z.string(),
  name: z.string(),
  description: z.string().nullable(),
  category: z.string().nullable(),
  price: z.string(),
  currency: z.string(),
  stock: z.uint32(),
  images: z.array(z.url()),
  status: z.enum(PRODUCT_STATUSES),
  version: z.uint32(),
  createdAt: z.string().meta({ format: 'date-time' }),
  updatedAt: z.string().meta({ format: 'date-time' }),
}) satisfies z.ZodType<Product>;

export const kettle: Product = {
  id: '1',
  sku: 'KETTLE-1',
  name: 'Steel Kettle',
  description: null,
  category: null,
  price: '19.99',
  currency: 'USD',
  stock: 40,
  images: [],
  status: 'active',
  version: 1,
  createdAt: '2026-01-05T09:30:00.000Z',
  updatedAt: '2026-01-05T09:30:00.000Z',
};

export const ETAG = { ETag: textHeader('Changes whenever the body does.') };
export const READ_HEADERS = {
  ...ETAG,
  'Cache-Status': textHeader(
    'Which layer answered. `detail=stale` marks a copy that may be outdated.',
  ),
  RateLimit: textHeader("What is left of the client's limit."),
};

const throttled = ApiProblem(429, 'throttled', 'The client is over its limit.');

export const conditional = applyDecorators(
  ApiHeader({ name: 'If-Match', required: false, description: 'Only if this ETag is current.' }),
  ApiProblem(
    412,
    'precondition-failed',
    'The ETag is not the current one, or a proxy that compresses has changed it.',
  ),
);

export const read = applyDecorators(
  throttled,
  ApiProblem(503, 'origin-busy', 'MySQL has too many reads waiting, and no copy can stand in.'),
  ApiProblem(503, 'origin-failed', 'MySQL failed or did not answer, and no copy can stand in.'),
  ApiHeader({
    name: 'Cache-Control',
    required: false,
    description:
      '`no-cache` or `max-age=0` asks for a strong read. Unless it is marked `detail=stale`, the ' +
      'answer reflects every write through the service that committed before the request began.',
  }),
  conditional,
  ApiHeader({ name: 'If-None-Match', required: false, description: 'An ETag that you hold.' }),
  ApiResponse({ status: 304, description: 'The ETag that was sent is still current.' }),
);

export const write = applyDecorators(ApiBearerAuth(), throttled, ApiTransaction);

export const notFound = ApiProblem(404, 'product-not-found', 'There is no such product.');

/** Without an example, it is the sample product, which a write may change. */
export function byId(example = PLACEHOLDER.id): MethodDecorator {
  return applyDecorators(ApiParam({ name: 'id', type: String, example }), notFound);
}
