import { applyDecorators } from '@nestjs/common';
import { ApiHeader, ApiOperation, ApiParam, ApiResponse } from '@nestjs/swagger';
import { z } from 'zod';
import { ApiAnswer, ApiExample, ApiProblem, route, textHeader } from '../../http/openapi.js';
import { byId, conditional, PLACEHOLDER, write } from '../product.openapi.js';
import { BASKET_KEPT_DAYS } from './basket.entity.js';
import { basketSchema, deductionSchema, MAX_BASKET_ITEMS } from './deduction.schemas.js';
import type { RefusedItem, SoldItem } from './sale.js';

const soldItem = z.object({
  productId: z.string(),
  quantity: z.uint32(),
  stock: z.uint32(),
  version: z.uint32(),
}) satisfies z.ZodType<SoldItem>;
const twoKettles = { productId: '1', quantity: 2 };
const sold: SoldItem = { ...twoKettles, stock: 38, version: 2 };

const sale = applyDecorators(
  write,
  ApiHeader({ name: 'Idempotency-Key', required: false, description: 'Makes a retry safe.' }),
  ApiProblem(422, 'idempotency-key-reused', 'The key was used for another request.'),
);

function refusal(status: number, item: RefusedItem, cause: string): MethodDecorator {
  const description = `${cause} \`items\` lists every item that cannot be sold.`;
  return ApiProblem(status, item.reason, description, { items: [item] });
}

/** What the routes for deductions tell OpenAPI. */
export const DeductionDocs = {
  deduct: route(
    'Take items from the stock',
    sale,
    byId(),
    conditional,
    ApiExample(deductionSchema, { quantity: 2 }),
    ApiAnswer(201, soldItem, sold),
    ApiProblem(409, 'insufficient-stock', 'There is too little. `stock` says how much.', {
      stock: 1,
    }),
    ApiProblem(409, 'product-archived', 'The product is archived.', { productId: '1' }),
  ),

  checkOut: route(
    'Take a basket of products from the stock, all or nothing',
    sale,
    ApiOperation({
      description: `A basket holds 1 to ${MAX_BASKET_ITEMS} items. The quantities of a product that is named twice are added up.`,
    }),
    ApiExample(basketSchema, { items: [{ productId: PLACEHOLDER.id, quantity: 2 }] }),
    ApiAnswer(
      201,
      z.object({ id: z.uuid(), items: z.array(soldItem) }),
      { id: '0b1f6c1e-6f0a-4c55-9d0e-3f6d2a7c8b14', items: [sold] },
      { Location: textHeader('Send DELETE here to cancel the basket.') },
    ),
    refusal(404, { ...twoKettles, reason: 'product-not-found' }, 'A product does not exist.'),
    refusal(
      409,
      { ...twoKettles, reason: 'insufficient-stock', stock: 1 },
      'A product has too little stock.',
    ),
    refusal(
      409,
      { ...twoKettles, reason: 'product-archived', stock: 40 },
      'A product is archived.',
    ),
  ),

  cancel: route(
    `Cancel a basket within ${BASKET_KEPT_DAYS} days, and put its stock back`,
    write,
    ApiParam({ name: 'id', type: String, example: PLACEHOLDER.deductionId }),
    ApiResponse({ status: 204, description: 'Cancelled, by this request or by an earlier one.' }),
    ApiProblem(404, 'deduction-not-found', 'No basket has this id, or it is too old.'),
  ),
};
