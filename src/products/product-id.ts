import type { PipeTransform } from '@nestjs/common';
import { invalidRequest } from '../http/validation.js';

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
