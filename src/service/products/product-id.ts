import type { PipeTransform } from '@nestjs/common';
import { z } from 'zod';
import { invalidRequest, MAX_TOKEN_LENGTH, mustBe, shortText } from '../http/validation.js';

const MAX_ID = '18446744073709551615';
export const ID_RULE = `a whole number from 1 to ${MAX_ID}`;

/** The id's one spelling, so that `7` and `007` are never two entries or two locks. */
export function canonicalId(raw: string): string | undefined {
  const id = /^0*([1-9]\d{0,19})$/.exec(raw.trim())?.[1];
  // Digits of one length compare as their numbers do.
  return id?.length === MAX_ID.length && id > MAX_ID ? undefined : id;
}

export function parseProductId(raw: string): string {
  const id = canonicalId(raw);
  if (id === undefined) throw invalidRequest([{ field: 'id', message: `must be ${ID_RULE}` }]);
  return id;
}

export const productId: PipeTransform<string, string> = { transform: parseProductId };

/** A number past 2^53 has lost digits on its way here, and would name another product. */
const bodyRule = mustBe(`${ID_RULE}, and a string if it is above ${Number.MAX_SAFE_INTEGER}`);
export const idInBody = z
  .union([shortText(MAX_TOKEN_LENGTH, bodyRule), z.int(bodyRule)], bodyRule)
  .transform(String)
  .refine((raw) => canonicalId(raw) !== undefined, bodyRule)
  .transform(parseProductId);
