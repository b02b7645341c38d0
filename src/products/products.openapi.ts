import { applyDecorators } from '@nestjs/common';
import { ApiHeader, ApiOperation, ApiQuery, ApiResponse } from '@nestjs/swagger';
import { z } from 'zod';
import { ApiAnswer, ApiExample, ApiProblem, route, textHeader } from '../http/openapi.js';
import { deductionSchema } from './deductions/deduction.schemas.js';
import { DEFAULT_PAGE_SIZE, MAX_LIST_ITEMS } from './lists/list-query.schema.js';
import {
  byId,
  conditional,
  ETAG,
  kettle,
  PLACEHOLDER,
  product,
  read,
  READ_HEADERS,
  write,
} from './product.openapi.js';
import {
  bulkSchema,
  MAX_BULK_BYTES,
  MAX_BULK_ITEMS,
  patchSchema,
  productSchema,
} from './product.schemas.js';

const draft = { sku: PLACEHOLDER.sku, name: kettle.name, price: kettle.price, stock: kettle.stock };

const skuInUse = ApiProblem(409, 'sku-in-use', 'The SKU belongs to another product.');
const outdatedStock = ApiProblem(
  409,
  'outdated-stock',
  '`version` is outdated and `stock` differs, so the write would undo a sale.',
);
const lockedWrite = applyDecorators(
  write,
  byId(),
  conditional,
  ApiProblem(409, 'lock-busy', 'Another write has held the product for too long.'),
);
const bulkWrite = applyDecorators(
  write,
  ApiOperation({ description: `The body may be ${MAX_BULK_BYTES / 2 ** 20} MiB.` }),
  outdatedStock,
);

/** What the routes of `ProductsController` tell OpenAPI. */
export const Docs = {
  findOne: route('Read a product', byId('1'), read, ApiAnswer(200, product, kettle, READ_HEADERS)),

  list: route(
    'Read several products by id, or a page of them',
    read,
    ApiQuery({
      name: 'ids',
      required: false,
      type: String,
      description: `Up to ${MAX_LIST_ITEMS}, as in \`1,2,3\`. Leave the other parameters empty.`,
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
    ApiProblem(
      400,
      'batch-too-large',
      'The products are too many bytes. The first `fits` of the ids fit.',
      { fits: 37 },
    ),
  ),

  create: route(
    'Create a product',
    write,
    ApiExample(productSchema, { ...draft, sku: PLACEHOLDER.newSku }),
    ApiAnswer(201, product, kettle, { ...ETAG, Location: textHeader("The product's path.") }),
    skuInUse,
  ),

  replace: route(
    'Replace a product',
    lockedWrite,
    ApiExample(productSchema, { ...draft, name: 'Copper Kettle' }),
    ApiAnswer(200, product, { ...kettle, name: 'Copper Kettle', version: 2 }, ETAG),
    skuInUse,
    outdatedStock,
  ),

  patch: route(
    'Change some fields of a product',
    lockedWrite,
    ApiExample(patchSchema, { price: '17.50' }),
    ApiAnswer(200, product, { ...kettle, price: '17.50', version: 2 }, ETAG),
    skuInUse,
    outdatedStock,
  ),

  remove: route(
    'Delete a product',
    lockedWrite,
    ApiResponse({ status: 204, description: 'Deleted.' }),
  ),

  saveAll: route(
    `Create or replace up to ${MAX_BULK_ITEMS} products by SKU, all or nothing`,
    bulkWrite,
    ApiExample(bulkSchema, { items: [draft] }),
    ApiAnswer(
      200,
      z.object({ created: z.uint32(), updated: z.uint32(), items: z.array(product) }),
      {
        created: 1,
        updated: 0,
        items: [kettle],
      },
    ),
    skuInUse,
  ),

  deduct: route(
    'Take items from the stock',
    write,
    byId(),
    ApiHeader({ name: 'Idempotency-Key', required: false, description: 'Makes a retry safe.' }),
    conditional,
    ApiExample(deductionSchema, { quantity: 2 }),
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
    ApiProblem(409, 'insufficient-stock', 'There is too little. `stock` says how much.', {
      stock: 1,
    }),
    ApiProblem(422, 'idempotency-key-reused', 'The key was used for another request.'),
  ),
};
