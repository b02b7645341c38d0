import { In, type EntityManager } from 'typeorm';
import type { TransactionOptions } from '../../lib/stores/database/transaction-runner.js';
import { Step } from '../../lib/support/tracing/step.js';
import { ProductEntity } from './product.entity.js';
import { skuKey, toProduct, type Product, type ProductRow } from './product.js';
import type { ProductPatch } from './product.schemas.js';
import { SELECT_PRODUCTS } from './products.repository.js';

/** What a client decides about a product. */
export type ProductFields = Omit<Product, 'id' | 'version' | 'createdAt' | 'updatedAt'>;
/** What is left out stays as it is. */
export type PatchedFields = Pick<ProductPatch, (typeof PATCHED_COLUMNS)[number]>;

const NOW = (): string => 'UTC_TIMESTAMP(3)';
/** For ids that are much of the table, the server would rather scan it, which locks every row. */
const BY_PRIMARY_KEY = 'FORCE INDEX (PRIMARY)';
const PATCHED_COLUMNS = [
  'name',
  'description',
  'category',
  'price',
  'currency',
  'stock',
  'images',
  'status',
] as const;
const UPDATED_COLUMNS = ['sku', ...PATCHED_COLUMNS, 'version', 'updated_at'];

/** Makes a transaction wait for these products in this process, where it holds no connection. */
export function inTurnFor(ids: string[]): TransactionOptions {
  return { row: ids.map((id) => `product:${id}`) };
}

/** The products table, as one transaction sees it. */
export class ProductRows {
  constructor(private readonly manager: EntityManager) {}

  async find(id: string): Promise<Product | undefined> {
    return (await this.select('id = ?', [id]))[0];
  }

  /**
   * Holds the rows until the transaction ends. Every write locks all its products here, in the order
   * of their ids. In any other order, two writes could deadlock:
   *
   *     basket A   locks 1            waits for 2
   *     basket B            locks 2                waits for 1
   */
  async lock(ids: string[]): Promise<Product[]> {
    if (ids.length === 0) return [];
    return Step.time('row-lock', () => this.select('id IN (?) ORDER BY id FOR UPDATE', ids));
  }

  /** Locks by id: locking a SKU that is not there locks a gap, and two such writers deadlock. */
  async lockBySku(skus: string[]): Promise<Map<string, Product>> {
    return bySku(await this.lock(await this.idsOf(skus)));
  }

  async idsOf(skus: string[]): Promise<string[]> {
    const where = { sku: In(skus) };
    const found = await this.manager.find(ProductEntity, { select: { id: true }, where });
    return found.map(({ id }) => id);
  }

  async insert(products: ProductFields[]): Promise<void> {
    const insert = this.manager.createQueryBuilder().insert().into(ProductEntity);
    await insert.values(products).updateEntity(false).execute();
  }

  async update(id: string, fields: ProductFields): Promise<void> {
    await this.manager
      .createQueryBuilder()
      .update(ProductEntity, { ...fields, version: () => 'version + 1', updatedAt: NOW })
      .where('id = :id', { id: BigInt(id) })
      .execute();
  }

  /** For a locked row, after one sale or several. */
  async saveStock({ id, stock, version }: Product): Promise<void> {
    const sql = `UPDATE products SET stock = ?, version = ?, updated_at = ${NOW()} WHERE id = ?`;
    await this.manager.query(sql, [stock, version, BigInt(id)]);
  }

  /** One statement for any number of locked rows, each of which keeps its SKU. */
  async replaceMany(changes: { current: Product; fields: ProductFields }[]): Promise<void> {
    const values = changes.map(({ current: { id, version }, fields }) => ({
      ...fields,
      id,
      version: version + 1,
      updatedAt: NOW,
    }));
    const insert = this.manager.createQueryBuilder().insert().into(ProductEntity);
    await insert.values(values).orUpdate(UPDATED_COLUMNS).updateEntity(false).execute();
  }

  /** One statement for any number of locked rows. It writes only the fields that each one names. */
  async patchMany(patches: { id: string; fields: PatchedFields }[]): Promise<void> {
    if (patches.length === 0) return;
    const assignments = ['version = version + 1', `updated_at = ${NOW()}`];
    const parameters: unknown[] = [];
    for (const column of PATCHED_COLUMNS) {
      const setting = patches.filter(({ fields }) => fields[column] !== undefined);
      if (setting.length === 0) continue;
      const cases = 'WHEN ? THEN ? '.repeat(setting.length);
      assignments.push(`${column} = CASE id ${cases}ELSE ${column} END`);
      for (const { id, fields } of setting) {
        const value = fields[column];
        parameters.push(BigInt(id), Array.isArray(value) ? JSON.stringify(value) : value);
      }
    }
    const sql = `UPDATE products ${BY_PRIMARY_KEY} SET ${assignments.join(', ')} WHERE id IN (?)`;
    await this.manager.query(sql, [...parameters, patches.map(({ id }) => BigInt(id))]);
  }

  async delete(id: string): Promise<void> {
    const query = this.manager.createQueryBuilder().delete().from(ProductEntity);
    await query.where('id = :id', { id: BigInt(id) }).execute();
  }

  private async select(condition: string, ids: string[]): Promise<Product[]> {
    const sql = `${SELECT_PRODUCTS} ${BY_PRIMARY_KEY} WHERE ${condition}`;
    return (await this.manager.query<ProductRow[]>(sql, [ids.map(BigInt)])).map(toProduct);
  }
}

function bySku(products: Product[]): Map<string, Product> {
  return new Map(products.map((product) => [skuKey(product.sku), product]));
}
