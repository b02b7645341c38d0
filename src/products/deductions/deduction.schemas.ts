import { z } from 'zod';
import { invalidRequest, mustBe, wholeNumber } from '../../http/validation.js';
import { MAX_QUANTITY } from '../product.schemas.js';

export const deductionSchema = z.strictObject(
  { quantity: wholeNumber(1, MAX_QUANTITY) },
  mustBe('a JSON object'),
);
export type DeductionInput = z.output<typeof deductionSchema>;

/**
 * The IETF draft quotes the key, and most clients do not. Both spellings are the same key. Spaces
 * inside the quotes are part of it.
 */
export function parseIdempotencyKey(header: string): string {
  const key = /^"(.*)"$/.exec(header)?.[1]?.replace(/\\(["\\])/g, '$1') ?? header;
  if (/^[ -~]{1,255}$/.test(key) && key.trim()) return key;
  const message = 'must be 1 to 255 printable ASCII characters';
  throw invalidRequest([{ field: 'Idempotency-Key', message }]);
}
