import type { PipeTransform } from '@nestjs/common';
import { z } from 'zod';
import { listOf, mustBe, wholeNumber } from '../../http/validation.js';
import { idInBody } from '../product-id.js';
import { listAsItems, MAX_QUANTITY } from '../product.schemas.js';
import { deductionNotFound } from './deduction.problems.js';
import type { Item } from './sale.js';

/** A basket holds the locks of all its products at once, so this bounds what one sale can block. */
export const MAX_BASKET_ITEMS = 100;

const quantity = wholeNumber(1, MAX_QUANTITY);

export const deductionSchema = z.strictObject({ quantity }, mustBe('a JSON object'));
export type DeductionInput = z.output<typeof deductionSchema>;

const item = z.strictObject(
  { productId: idInBody, quantity },
  mustBe('an object with productId and quantity'),
);

export const basketSchema = z.preprocess(
  listAsItems,
  z
    .strictObject(
      {
        items: listOf(item, MAX_BASKET_ITEMS, 'items').refine(
          ({ length }) => length > 0,
          'must hold at least one item',
        ),
      },
      mustBe('a list of items, or an object with such a list as "items"'),
    )
    .transform(({ items }) => withEachProductOnce(items)),
);

/** A product that was put in the basket twice is one item, with the sum of the quantities. */
function withEachProductOnce(items: Item[]): Item[] {
  const sums = new Map<string, number>();
  for (const each of items)
    sums.set(each.productId, (sums.get(each.productId) ?? 0) + each.quantity);
  return [...sums].map(([id, sum]) => ({ productId: id, quantity: sum }));
}

/** To a client the id is opaque, so text that is no UUID is just an unknown id. */
export const basketId: PipeTransform<string, string> = {
  transform(raw) {
    const id = raw.trim().toLowerCase();
    if (!z.regexes.guid.test(id)) throw deductionNotFound();
    return id;
  },
};
