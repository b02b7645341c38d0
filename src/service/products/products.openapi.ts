import { applyDecorators } from '@nestjs/common';
import { ApiOperation, ApiResponse } from '@nestjs/swagger';
import { z } from 'zod';
import { ApiAnswer, ApiExample, ApiProblem, route, textHeader } from '../http/openapi.js';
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
  bulkPatchSchema,
  bulkSchema,
  MAX_BULK_BYTES,
  MAX_BULK_ITEMS,
  patchSchema,
  productSchema,
} from './product.schemas.js';

const draft = { sku: PLACEHOLDER.sku, name: kettle.name, price: kettle.price, stock: kettle.stock };
const patchedFields = product
  .partial()
  .required({ id: true, sku: true, version: true, updatedAt: true })
  .describe('Besides the four required fields, only those that were sent.');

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

  patchAll: route(
    `Change some fields of up to ${MAX_BULK_ITEMS} products by SKU, all or nothing`,
    bulkWrite,
    ApiExample(bulkPatchSchema, { items: [{ sku: PLACEHOLDER.sku, price: '17.50' }] }),
    ApiAnswer(200, z.object({ updated: z.uint32(), items: z.array(patchedFields) }), {
      updated: 1,
      items: [
        { id: kettle.id, sku: kettle.sku, price: '17.50', version: 2, updatedAt: kettle.updatedAt },
      ],
    }),
    ApiProblem(404, 'product-not-found', 'No product has the SKUs in `missing`.', {
      missing: ['KETTLE-9'],
    }),
  ),
};
