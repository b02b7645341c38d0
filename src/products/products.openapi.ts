import { applyDecorators } from '@nestjs/common';
import {
  ApiBearerAuth,
  ApiBody,
  ApiHeader,
  ApiOperation,
  ApiParam,
  ApiQuery,
  ApiResponse,
} from '@nestjs/swagger';
import { z } from 'zod';
import { ApiAnswer, ApiProblem, jsonSchemaOf } from '../http/openapi.js';
import { deductionSchema } from './deductions/deduction.schemas.js';
import { DEFAULT_PAGE_SIZE, MAX_LIST_ITEMS } from './lists/list-query.schema.js';
import { PRODUCT_STATUSES } from './product.entity.js';
import type { Product } from './product.js';
import { bulkSchema, MAX_BULK_ITEMS, patchSchema, productSchema } from './product.schemas.js';

const product = z.object({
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

const draft = { sku: 'KETTLE-1', name: 'Steel Kettle', price: '19.99', stock: 40 };
const kettle: Product = {
  id: '1',
  ...draft,
  description: null,
  category: null,
  currency: 'USD',
  images: [],
  status: 'active',
  version: 1,
  createdAt: '2026-01-05T09:30:00.000Z',
  updatedAt: '2026-01-05T09:30:00.000Z',
};

const header = (description: string): object => ({ description, schema: { type: 'string' } });
const ETAG = { ETag: header('Changes whenever the body does.') };
const READ_HEADERS = {
  ...ETAG,
  'Cache-Status': header('Which layer answered. `detail=stale` marks a copy that may be outdated.'),
  RateLimit: header("What is left of the client's limit."),
};

function body(schema: z.ZodType, value: unknown): MethodDecorator {
  return ApiBody({ schema: jsonSchemaOf(schema), examples: { example: { value } } });
}

function route(summary: string, ...decorators: MethodDecorator[]): () => MethodDecorator {
  return () =>
    applyDecorators(
      ApiOperation({ summary }),
      ApiProblem(400, 'invalid-request', 'The request is malformed; the answer names the field.'),
      ApiProblem(429, 'throttled', 'The client is over its limit; see Retry-After.'),
      ...decorators,
    );
}

const read = applyDecorators(
  ApiProblem(
    503,
    'origin-failed',
    'MySQL is busy or away and no copy can stand in, or the instance is `overloaded`.',
  ),
  ApiHeader({
    name: 'Cache-Control',
    required: false,
    description:
      '`no-cache` or `max-age=0` asks for a strong read. Unless it is marked `detail=stale`, the ' +
      'answer reflects every write through the service that committed before the request began.',
  }),
  ApiHeader({ name: 'If-Match', required: false, description: 'Answer only with this ETag.' }),
  ApiProblem(412, 'precondition-failed', 'If-Match does not name the current ETag.'),
  ApiHeader({ name: 'If-None-Match', required: false }),
  ApiResponse({ status: 304, description: 'The ETag that was sent is still current.' }),
);
const byId = applyDecorators(
  ApiParam({ name: 'id', type: String, example: '1' }),
  ApiProblem(404, 'product-not-found', 'There is no product with this id.'),
);
const write = applyDecorators(
  ApiProblem(
    503,
    'database-unavailable',
    'MySQL is busy or away, or the instance is `overloaded`; see Retry-After.',
  ),
  ApiBearerAuth(),
  ApiProblem(401, 'unauthorized', 'The API key is missing or wrong.'),
);
const conditionalWrite = applyDecorators(
  write,
  byId,
  ApiHeader({ name: 'If-Match', required: false, description: 'Write only over this ETag.' }),
  ApiProblem(409, 'sku-in-use', 'The SKU is in use, the stock is outdated, or the lock is busy.'),
  ApiProblem(412, 'precondition-failed', 'The product has changed since that ETag.'),
);

/** What the routes of `ProductsController` tell OpenAPI. */
export const Docs = {
  findOne: route('Read a product', byId, read, ApiAnswer(200, product, kettle, READ_HEADERS)),

  list: route(
    'Read several products by id, or a page of them',
    read,
    ApiQuery({
      name: 'ids',
      required: false,
      type: String,
      example: '1,2,3',
      description: `Up to ${MAX_LIST_ITEMS}. Products of too many bytes in all are a 400, \`batch-too-large\`.`,
    }),
    ApiQuery({ name: 'after', required: false, type: String, description: 'The last `next`.' }),
    ApiQuery({
      name: 'limit',
      required: false,
      description: `For a page; ${DEFAULT_PAGE_SIZE} by default. A page of large products may hold fewer.`,
      schema: { type: 'integer', minimum: 1, maximum: MAX_LIST_ITEMS },
    }),
    ApiAnswer(
      200,
      z.union([
        z.object({ items: z.array(product), missing: z.array(z.string()) }),
        z.object({ items: z.array(product), next: z.string().nullable() }),
      ]),
      { items: [kettle], missing: ['2', '3'] },
      READ_HEADERS,
    ),
  ),

  create: route(
    'Create a product',
    write,
    body(productSchema, draft),
    ApiAnswer(201, product, kettle, { ...ETAG, Location: header("The product's path.") }),
    ApiProblem(409, 'sku-in-use', 'The SKU belongs to another product.'),
  ),

  replace: route(
    'Replace a product',
    conditionalWrite,
    body(productSchema, { ...draft, sku: 'KETTLE-2' }),
    ApiAnswer(200, product, { ...kettle, sku: 'KETTLE-2', version: 2 }, ETAG),
  ),

  patch: route(
    'Change some fields of a product',
    conditionalWrite,
    body(patchSchema, { price: '17.50' }),
    ApiAnswer(200, product, { ...kettle, price: '17.50', version: 2 }, ETAG),
  ),

  remove: route(
    'Delete a product',
    conditionalWrite,
    ApiResponse({ status: 204, description: 'Deleted.' }),
  ),

  saveAll: route(
    `Create or replace up to ${MAX_BULK_ITEMS} products by SKU, all or nothing`,
    write,
    body(bulkSchema, { items: [draft] }),
    ApiAnswer(
      200,
      z.object({ created: z.uint32(), updated: z.uint32(), items: z.array(product) }),
      {
        created: 1,
        updated: 0,
        items: [kettle],
      },
    ),
    ApiProblem(409, 'outdated-stock', 'An item has an outdated version and another stock.'),
  ),

  deduct: route(
    'Take items from the stock',
    write,
    byId,
    ApiHeader({ name: 'Idempotency-Key', required: false, description: 'Makes a retry safe.' }),
    ApiHeader({
      name: 'If-Match',
      required: false,
      description: "Sell only at this product's ETag.",
    }),
    ApiProblem(412, 'precondition-failed', 'The product has changed since that ETag.'),
    body(deductionSchema, { quantity: 2 }),
    ApiAnswer(
      201,
      z.object({
        productId: z.string(),
        quantity: z.uint32(),
        stock: z.uint32(),
        version: z.uint32(),
      }),
      { productId: '1', quantity: 2, stock: 38, version: 2 },
    ),
    ApiProblem(409, 'insufficient-stock', 'There is too little stock.'),
    ApiProblem(422, 'idempotency-key-reused', 'The key was used for another request.'),
  ),
};
