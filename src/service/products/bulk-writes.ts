import { invalidRequest } from '../http/validation.js';
import type { Transaction } from '../../lib/index.js';
import { checkStockIsCurrent, replaced } from './product-changes.js';
import { canonicalId } from './product-id.js';
import { ProductRows, type ProductFields } from './product-rows.js';
import { skuKey, type Product } from './product.js';
import { skusNotFound } from './product.problems.js';
import type { BulkPatchItem, ProductInput } from './product.schemas.js';
import { recordChange } from './product.tables.js';

export interface BulkResult {
  created: number;
  updated: number;
  /** In the order sent. */
  items: Product[];
}

/** Whole products would make the answer to 1,000 new prices as large as 30 MB. */
export interface BulkPatchResult {
  updated: number;
  /** In the order sent. Each has the fields that were sent, as they were stored. */
  items: (Pick<Product, 'id' | 'sku' | 'version' | 'updatedAt'> & Partial<Product>)[];
}

export async function saveAll(tx: Transaction, inputs: ProductInput[]): Promise<BulkResult> {
  const rows = new ProductRows(tx.manager);
  const skus = inputs.map(({ sku }) => sku);
  const existing = await rows.lockBySku(skus);
  const inserts: ProductFields[] = [];
  const updates: { current: Product; fields: ProductFields }[] = [];
  for (const [index, input] of inputs.entries()) {
    const current = existing.get(skuKey(input.sku));
    if (current) {
      checkStockIsCurrent(input, current, `items[${index}].stock`);
      updates.push({ current, fields: replaced(input, current) });
    } else {
      inserts.push(replaced(input));
    }
  }
  await rows.replaceMany(updates);
  await rows.insert(inserts);

  const items = await recordSaved(tx, skus, existing);
  return { created: inserts.length, updated: updates.length, items };
}

/** The SKU only names the product, so the stored one keeps its letter case. */
export async function patchAll(
  tx: Transaction,
  patches: BulkPatchItem[],
): Promise<BulkPatchResult> {
  const rows = new ProductRows(tx.manager);
  const skus = patches.map(({ sku }) => sku);
  const existing = await rows.lockBySku(skus);
  const missing = skus.filter((sku) => !existing.has(skuKey(sku)));
  if (missing.length > 0) throw skusNotFound(missing);

  const updates = patches.map((fields, index) => {
    const current = existing.get(skuKey(fields.sku))!;
    checkSameId(fields, current, `items[${index}].id`);
    checkStockIsCurrent(fields, current, `items[${index}].stock`);
    return { id: current.id, fields };
  });
  await rows.patchMany(updates);
  const items = (await recordSaved(tx, skus, existing)).map((product, index) => {
    const { id, sku, version, updatedAt } = product;
    const sent = Object.entries(product).filter(([field]) => field in patches[index]!);
    return { id, sku, ...Object.fromEntries(sent), version, updatedAt };
  });
  return { updated: updates.length, items };
}

/** Somebody has edited the SKU in a fetched body, and it now names another product. */
function checkSameId({ id }: BulkPatchItem, current: Product, field: string): void {
  const isId = typeof id === 'string' || typeof id === 'number';
  if (!isId || canonicalId(String(id)) === current.id) return;
  const message = `must be left out, or be ${current.id}, which is the product that has this sku`;
  throw invalidRequest([{ field, message }]);
}

/** Reads the products as they were saved, and records what has changed in each. */
async function recordSaved(
  tx: Transaction,
  skus: string[],
  before: Map<string, Product>,
): Promise<Product[]> {
  // Locked again, since the snapshot may still show a SKU on a row that has since given it up.
  const saved = await new ProductRows(tx.manager).lockBySku(skus);
  const items = skus.map((sku) => saved.get(skuKey(sku))!);
  for (const after of items) recordChange(tx, { before: before.get(skuKey(after.sku)), after });
  return items;
}
