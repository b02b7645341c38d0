import { z } from 'zod';
import { mustBe, wholeNumber } from '../http/validation.js';
import { canonicalId, ID_RULE } from './product-id.js';

export const MAX_LIST_ITEMS = 100;
export const DEFAULT_PAGE_SIZE = 20;

export type ListQuery =
  { kind: 'batch'; ids: string[] } | { kind: 'page'; after: string | undefined; limit: number };

/** `ids=1, 2,2,` and `ids=1&ids=2` both mean products 1 and 2. */
const ids = z.union([z.string(), z.array(z.string())]).transform((input, context) => {
  const sent = [input].flat().flatMap((list) => list.split(','));
  const unique = new Set<string>();
  for (const raw of sent.filter((item) => item.trim())) {
    const id = canonicalId(raw);
    if (id === undefined) {
      context.addIssue(`must each be ${ID_RULE}, and ${JSON.stringify(raw.slice(0, 32))} is not`);
      return z.NEVER;
    }
    unique.add(id);
  }
  if (unique.size > MAX_LIST_ITEMS)
    context.addIssue(`must name at most ${MAX_LIST_ITEMS} products`);
  return [...unique];
});

/** Empty or 0, it means "from the start". */
const after = z.string(mustBe('given once')).transform((raw, context) => {
  const id = canonicalId(raw);
  if (id === undefined && !/^0*$/.test(raw.trim())) context.addIssue(`must be ${ID_RULE}`);
  return id;
});

export const listQuerySchema = z
  .object({
    ids: ids.optional(),
    after: after.optional(),
    limit: z.preprocess((raw) => raw || undefined, wholeNumber(1, MAX_LIST_ITEMS).optional()),
  })
  .refine((query) => !query.ids || (query.after ?? query.limit) === undefined, {
    path: ['ids'],
    error: 'cannot be combined with after or limit',
  })
  .transform((query): ListQuery =>
    query.ids
      ? { kind: 'batch', ids: query.ids }
      : { kind: 'page', after: query.after, limit: query.limit ?? DEFAULT_PAGE_SIZE },
  );
