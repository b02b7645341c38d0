import { z } from 'zod';
import { listOf, MAX_TOKEN_LENGTH, mustBe, shortText, wholeNumber } from '../http/validation.js';
import { MAX_HOT_KEYS } from '../lib/index.js';
import { canonicalId, ID_RULE } from '../products/product-id.js';

export const MAX_WARM_UP_IDS = 1000;

export const hotKeysQuerySchema = z.object({
  limit: z.preprocess((raw) => raw || undefined, wholeNumber(1, MAX_HOT_KEYS).optional()),
});
export type HotKeysQuery = z.output<typeof hotKeysQuerySchema>;

/** A number past 2^53 has lost digits on its way here, and would name another product. */
const idRule = mustBe(`${ID_RULE}, and a string if it is above ${Number.MAX_SAFE_INTEGER}`);
const id = z
  .union([shortText(MAX_TOKEN_LENGTH, idRule), z.int(idRule)], idRule)
  .transform(String)
  .refine((raw) => canonicalId(raw) !== undefined, idRule);

export const warmUpSchema = z.strictObject(
  { ids: listOf(id, MAX_WARM_UP_IDS, 'ids').optional() },
  mustBe('a JSON object such as {"ids": [1, 2]}'),
);
export type WarmUpInput = z.output<typeof warmUpSchema>;
