import { isDuplicate } from './is-duplicate.js';
import type { Transaction } from '../../lib/index.js';
import { checkPreconditions, checkStockIsCurrent, type Preconditions } from './product-changes.js';
import { type ProductFields, ProductRows } from './product-rows.js';
import type { Product } from './product.js';
import { productNotFound, skuInUse } from './product.problems.js';
import type { ProductPatch } from './product.schemas.js';
import { recordChange } from './product.tables.js';
import { blameOneOf, type Outcome, refusalFrom } from './write-groups.js';

/** Each edit takes two statements, and all must fit into the transaction's deadline. */
export const MAX_EDITS_PER_TRANSACTION = 32;

/** A PUT or a PATCH of one product. */
export interface Edit {
  input: ProductPatch;
  conditions: Preconditions;
  change(current: Product): ProductFields;
}

/**
 * Applies the edits one after another, each to the row that the one before it left. The row lock
 * decides between writers. The lock in Redis only spares MySQL their queue.
 */
export async function applyEdits(
  tx: Transaction,
  id: string,
  edits: Edit[],
): Promise<Outcome<Product>[]> {
  const rows = new ProductRows(tx.manager);
  const [before] = await rows.lock([id]);
  if (!before) throw productNotFound(id);

  let current = before;
  const outcomes: Outcome<Product>[] = [];
  for (const edit of edits) {
    const outcome = await applyOne(rows, current, edit).then(
      (result) => ({ result }),
      (error: unknown) => refusalFrom(blameOneOf(edits, error)),
    );
    if ('result' in outcome) current = outcome.result;
    outcomes.push(outcome);
  }
  // Nobody can have read the versions in between.
  if (current !== before) recordChange(tx, { before, after: current });
  return outcomes;
}

async function applyOne(rows: ProductRows, current: Product, edit: Edit): Promise<Product> {
  checkPreconditions(edit.conditions, current);
  checkStockIsCurrent(edit.input, current);
  // MySQL undoes only the failed statement, so the other edits stay.
  await rows.update(current.id, edit.change(current)).catch(explainDuplicate);
  return (await rows.find(current.id))!;
}

export function explainDuplicate(error: unknown): never {
  throw isDuplicate(error) ? skuInUse() : error;
}
