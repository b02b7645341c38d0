import { z } from 'zod';
import { MAX_TOKEN_LENGTH, mustBe, shortText, wholeNumber } from '../../http/validation.js';
import { canonicalId, ID_RULE } from '../product-id.js';
import { PRODUCT_STATUSES, type ProductStatus } from '../product.entity.js';
import { lowerAscii } from '../product.js';
import { type Page, parseCursor, SORTS } from './page.js';

export const MAX_LIST_ITEMS = 100;
export const DEFAULT_PAGE_SIZE = 20;

export type ListQuery =
  | { kind: 'batch'; ids: string[] }
  | { kind: 'sku'; sku: string; status?: ProductStatus }
  | { kind: 'page'; page: Page };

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

/** MySQL ignores the letter case of these, so all spellings share one cache entry. */
function caseless(maxLength: number): z.ZodType<string> {
  const rule = mustBe(`given once, with 1 to ${maxLength} characters`);
  return shortText(maxLength, rule).min(1, rule).transform(lowerAscii);
}

function oneOf<const Names extends readonly string[]>(names: Names): z.ZodType<Names[number]> {
  const rule = mustBe(`one of ${names.join(', ')}`);
  return shortText(MAX_TOKEN_LENGTH, rule).toLowerCase().pipe(z.enum(names, rule));
}

/** A form sends the fields that were left empty, too. They ask for nothing. */
function optional<T>(schema: z.ZodType<T>): z.ZodType<T | undefined> {
  const isBlank = (raw: unknown): boolean => typeof raw === 'string' && !raw.trim();
  return z.preprocess((raw) => (isBlank(raw) ? undefined : raw), schema.optional());
}

/** If these were ignored, the first page of everything would look like their answer. */
const noSearch = optional(
  z.never('is not supported: there is no text search. Use sku, category or ids'),
);
const useAfter = optional(
  z.never('is not supported: pass the "next" of each answer as after, and use limit'),
);

const parameters = z.object({
  ids: ids.optional(),
  // An empty `sku` is refused: the first product of a page would be taken for the one asked for.
  sku: caseless(64).optional(),
  category: optional(caseless(100)),
  status: optional(
    oneOf([...PRODUCT_STATUSES, 'all']).transform((name) => (name === 'all' ? undefined : name)),
  ),
  sort: optional(oneOf(SORTS)),
  // 0 means "from the start".
  after: optional(
    shortText(MAX_TOKEN_LENGTH, mustBe('given once, as the "next" of the page before')).transform(
      (text) => (/^0+$/.test(text) ? undefined : text),
    ),
  ),
  limit: optional(wholeNumber(1, MAX_LIST_ITEMS)),
  q: noSearch,
  search: noSearch,
  page: useAfter,
  offset: useAfter,
  skip: useAfter,
  cursor: useAfter,
  next: useAfter,
  pagetoken: useAfter,
  page_token: useAfter,
});

const NOT_BESIDE = {
  ids: ['sku', 'category', 'status', 'after', 'limit'],
  sku: ['category', 'after'],
} as const;

/** `Category=a&category[]=b` becomes one parameter that is given twice. */
function withPlainNames(query: unknown): unknown {
  const byName = new Map<string, unknown>();
  for (const [sentName, value] of Object.entries(query as object)) {
    const name = sentName.trim().toLowerCase().replace(/\[\]$/, '');
    byName.set(name, byName.has(name) ? [byName.get(name), value].flat() : value);
  }
  // A batch keeps the order of its ids, whatever a client's usual `sort` is.
  if (byName.has('ids')) byName.delete('sort');
  return Object.fromEntries(byName);
}

export const listQuerySchema = z
  .preprocess(withPlainNames, parameters)
  .transform((query, context): ListQuery => {
    const refuse = (name: string, message: string): never => {
      context.addIssue({ code: 'custom', path: [name], message });
      return z.NEVER;
    };
    for (const name of ['ids', 'sku'] as const) {
      const clashes = NOT_BESIDE[name].filter((other) => query[other] !== undefined);
      if (query[name] && clashes.length > 0) {
        return refuse(name, `cannot be combined with ${clashes.join(' or ')}`);
      }
    }
    if (query.ids) return { kind: 'batch', ids: query.ids };
    if (query.sku) return { kind: 'sku', sku: query.sku, status: query.status };

    const { category, status, sort = 'id', limit = DEFAULT_PAGE_SIZE } = query;
    const after = query.after === undefined ? undefined : parseCursor(query.after, sort);
    if (query.after !== undefined && !after) {
      const rule = sort === 'id' ? ID_RULE : 'the "next" of a page that is sorted by price';
      return refuse('after', `must be ${rule}`);
    }
    return { kind: 'page', page: { category, status, sort, after, limit } };
  });
