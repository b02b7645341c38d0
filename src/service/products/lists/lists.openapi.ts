import { ApiQuery, type SchemaObject } from '@nestjs/swagger';
import { z } from 'zod';
import { ApiAnswer, ApiProblem, route } from '../../http/openapi.js';
import { PRODUCT_STATUSES } from '../product.entity.js';
import { kettle, product, read, READ_HEADERS } from '../product.openapi.js';
import { DEFAULT_PAGE_SIZE, MAX_LIST_ITEMS } from './list-query.schema.js';
import { SORTS } from './page.js';

/** None has an example or a default. The page would send those, and some cannot be combined. */
function parameter(name: string, description: string, schema: SchemaObject = {}): MethodDecorator {
  return ApiQuery({ name, description, required: false, schema: { type: 'string', ...schema } });
}

export const ListDocs = route(
  'Read a page of products, or look them up by SKU or by id',
  read,
  parameter('category', 'Such as `kitchen`. Letter case and accents do not count.'),
  parameter('status', 'Both, if it is left out.', { enum: [...PRODUCT_STATUSES] }),
  parameter('sort', '`id` by default. `-price` puts the dearest first.', { enum: [...SORTS] }),
  parameter('after', 'The `next` of the page before. The last page has `next: null`.'),
  parameter('limit', `${DEFAULT_PAGE_SIZE} by default. A page may hold fewer.`, {
    type: 'integer',
    minimum: 1,
    maximum: MAX_LIST_ITEMS,
  }),
  parameter(
    'sku',
    'In place of a page: the product with this SKU, such as `BW-00000001`, or none.',
  ),
  parameter('ids', `In place of a page: up to ${MAX_LIST_ITEMS} products, as in \`1,2,3\`.`),
  ApiAnswer(
    200,
    z.union([
      z.object({ items: z.array(product), next: z.string().nullable() }),
      z.object({ items: z.array(product), missing: z.array(z.string()) }),
    ]),
    { items: [kettle], next: '1' },
    READ_HEADERS,
  ),
  ApiProblem(
    400,
    'batch-too-large',
    'The products are too many bytes. The first `fits` of the ids fit.',
    { fits: 37 },
  ),
);
