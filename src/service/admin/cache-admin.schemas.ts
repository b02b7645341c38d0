import { z } from 'zod';
import { listOf, mustBe, wholeNumber } from '../http/validation.js';
import { MAX_HOT_KEYS } from '../../lib/index.js';
import { idInBody } from '../products/product-id.js';

export const MAX_WARM_UP_IDS = 1000;

export const hotKeysQuerySchema = z.object({
  limit: z.preprocess((raw) => raw || undefined, wholeNumber(1, MAX_HOT_KEYS).optional()),
});
export type HotKeysQuery = z.output<typeof hotKeysQuerySchema>;

export const warmUpSchema = z.strictObject(
  { ids: listOf(idInBody, MAX_WARM_UP_IDS, 'ids').optional() },
  mustBe('a JSON object such as {"ids": [1, 2]}'),
);
export type WarmUpInput = z.output<typeof warmUpSchema>;
