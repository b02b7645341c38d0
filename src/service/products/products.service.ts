import { Injectable } from '@nestjs/common';
import { handleWhen, retry } from 'cockatiel';
import { isDuplicate } from './is-duplicate.js';
import { type Transaction, Transactions } from '../../lib/index.js';
import { patchAll, saveAll, type BulkPatchResult, type BulkResult } from './bulk-writes.js';
import { applyEdits, type Edit, explainDuplicate, MAX_EDITS_PER_TRANSACTION } from './edits.js';
import { checkPreconditions, patched, replaced, type Preconditions } from './product-changes.js';
import { inTurnFor, ProductRows } from './product-rows.js';
import { skuKey, type Product } from './product.js';
import { productNotFound } from './product.problems.js';
import type { BulkPatchItem, ProductInput, ProductPatch } from './product.schemas.js';
import { recordChange } from './product.tables.js';
import { ProductsRepository } from './products.repository.js';
import { WriteGroups } from './write-groups.js';

/** Someone created a SKU after a bulk write found it free. The next attempt updates it. */
const againIfSkuAppeared = retry(handleWhen(isDuplicate), { maxAttempts: 3 });

/** Every write is one transaction that names what it changed. The library does the rest. */
@Injectable()
export class ProductsService {
  private readonly edits: WriteGroups<Edit, Product>;

  constructor(
    private readonly repository: ProductsRepository,
    private readonly transactions: Transactions,
  ) {
    this.edits = new WriteGroups(transactions, MAX_EDITS_PER_TRANSACTION, applyEdits);
  }

  async findOne(id: string): Promise<Product> {
    const product = (await this.repository.findByIds([id])).get(id);
    if (!product) throw productNotFound(id);
    return product;
  }

  create(input: ProductInput): Promise<Product> {
    const write = this.transactions.run(async (tx) => {
      const rows = new ProductRows(tx.manager);
      await rows.insert([replaced(input)]);
      const product = (await rows.lockBySku([input.sku])).get(skuKey(input.sku))!;
      recordChange(tx, { after: product });
      return product;
    });
    return write.catch(explainDuplicate);
  }

  replace(id: string, input: ProductInput, conditions: Preconditions): Promise<Product> {
    return this.edits.run(id, { input, conditions, change: (current) => replaced(input, current) });
  }

  patch(id: string, patch: ProductPatch, conditions: Preconditions): Promise<Product> {
    return this.edits.run(id, {
      input: patch,
      conditions,
      change: (current) => patched(patch, current),
    });
  }

  remove(id: string, conditions: Preconditions): Promise<void> {
    return this.transactions.run(
      async (tx) => {
        const rows = new ProductRows(tx.manager);
        const [before] = await rows.lock([id]);
        if (!before) throw productNotFound(id);
        checkPreconditions(conditions, before);
        await rows.delete(id);
        recordChange(tx, { before });
      },
      inTurnFor([id]),
    );
  }

  async saveAll(inputs: ProductInput[]): Promise<BulkResult> {
    if (inputs.length === 0) return { created: 0, updated: 0, items: [] };
    return againIfSkuAppeared
      .execute(() => this.inBulk(inputs, (tx) => saveAll(tx, inputs)))
      .catch(explainDuplicate);
  }

  async patchAll(patches: BulkPatchItem[]): Promise<BulkPatchResult> {
    if (patches.length === 0) return { updated: 0, items: [] };
    return this.inBulk(patches, (tx) => patchAll(tx, patches));
  }

  /** Looks up the ids first, to wait for those products as any other write does. */
  private async inBulk<T>(
    items: { sku: string }[],
    write: (tx: Transaction) => Promise<T>,
  ): Promise<T> {
    const skus = items.map(({ sku }) => sku);
    const ids = await this.transactions.run(({ manager }) => new ProductRows(manager).idsOf(skus));
    return this.transactions.run(write, inTurnFor(ids));
  }
}
