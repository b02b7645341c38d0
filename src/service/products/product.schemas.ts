import { z } from 'zod';
import { listOf, MAX_TOKEN_LENGTH, mustBe, shortText, wholeNumber } from '../http/validation.js';
import { imageUrl } from './image-url.schema.js';
import { PRODUCT_STATUSES } from './product.entity.js';
import { skuKey } from './product.js';

export const MAX_QUANTITY = 2 ** 32 - 1;
export const MAX_BULK_ITEMS = 1000;
export const MAX_BULK_BYTES = 4 * 2 ** 20;
const CURRENCIES = new Set(Intl.supportedValuesOf('currency'));

/** Spreadsheets and loosely typed clients send `12345` where text was meant. */
function digitsAsText(input: unknown): unknown {
  return Number.isSafeInteger(input) ? String(input) : input;
}

function text(min: number, max: number): z.ZodType<string> {
  const rule = mustBe(`text of ${min} to ${max} characters`);
  const checked = shortText(max, rule).min(min, rule);
  // Half of a surrogate pair has no UTF-8 form, and MySQL would store a substitute.
  const whole = checked.refine((value) => !/\p{Cs}/u.test(value), 'must be valid Unicode');
  return z.preprocess(digitsAsText, whole);
}

// In ASCII, MySQL, MariaDB and JavaScript agree on which letters differ only in case.
const skuRule = mustBe('1 to 64 printable ASCII characters');
const sku = z.preprocess(digitsAsText, shortText(64, skuRule).regex(/^[ -~]{1,64}$/, skuRule));

const priceRule = mustBe('an amount like "19.99", with at most 10 digits and 2 decimal places');
const price = z
  .union([shortText(MAX_TOKEN_LENGTH, priceRule), z.number()], priceRule)
  .transform(String)
  .refine((amount) => /^(\d{1,10}(\.\d{1,2})?|\.\d{1,2})$/.test(amount), priceRule);

const currencyRule = mustBe('an ISO 4217 code, like USD');
const currency = shortText(MAX_TOKEN_LENGTH, currencyRule)
  .toUpperCase()
  .refine((code) => CURRENCIES.has(code), currencyRule);

const statusRule = mustBe(PRODUCT_STATUSES.join(' or '));
const status = shortText(MAX_TOKEN_LENGTH, statusRule)
  .toLowerCase()
  .meta({ enum: [...PRODUCT_STATUSES] })
  .pipe(z.enum(PRODUCT_STATUSES, statusRule));

export const productSchema = z.strictObject(
  {
    sku,
    name: text(1, 255),
    price,
    currency: currency.optional(),
    stock: wholeNumber(0, MAX_QUANTITY).optional(),
    description: text(0, 10_000).nullish(),
    category: text(0, 100).nullish(),
    images: listOf(imageUrl, 20, 'URLs').nullish(),
    status: status.optional(),
    // Read-only, and accepted so that a fetched body can be edited and sent back.
    version: wholeNumber(0, MAX_QUANTITY).optional(),
    id: z.unknown().optional(),
    createdAt: z.unknown().optional(),
    updatedAt: z.unknown().optional(),
  },
  mustBe('a JSON object'),
);

export type ProductInput = z.output<typeof productSchema>;

export const patchSchema = productSchema.partial();
export type ProductPatch = z.output<typeof patchSchema>;

const bulkPatchItem = patchSchema.extend({ sku });
export type BulkPatchItem = z.output<typeof bulkPatchItem>;

export const bulkSchema = bulkOf(productSchema);
export const bulkPatchSchema = bulkOf(bulkPatchItem);

/** Lets a body be the bare list, in place of `{"items": […]}`. */
export function listAsItems(input: unknown): unknown {
  return Array.isArray(input) ? { items: input } : input;
}

/** `{"items": […]}`, as the list routes answer, or the bare list. */
function bulkOf<Item extends { sku: string }>(item: z.ZodType<Item>): z.ZodType<Item[]> {
  const body = z.strictObject(
    {
      items: listOf(item, MAX_BULK_ITEMS, 'products'),
      missing: z.unknown().optional(),
      next: z.unknown().optional(),
    },
    mustBe('a list of products, or an object with such a list as "items"'),
  );
  return z.preprocess(listAsItems, body.transform(withEachSkuOnce));
}

function withEachSkuOnce<Item extends { sku: string }>(
  { items }: { items: Item[] },
  context: z.RefinementCtx,
): Item[] {
  const firstWith = new Map<string, number>();
  items.forEach((item, index) => {
    const first = firstWith.get(skuKey(item.sku));
    if (first === undefined) return void firstWith.set(skuKey(item.sku), index);
    const message = `repeats the SKU of items[${first}] (letter case does not count)`;
    context.addIssue({ code: 'custom', path: ['items', index, 'sku'], message });
  });
  return items;
}
