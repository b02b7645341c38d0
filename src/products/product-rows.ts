import { In, type EntityManager, type SelectQueryBuilder } from 'typeorm';
import { ProductEntity } from './product.entity.js';
import { skuKey, toProduct, type Product } from './product.js';

/** What a client decides about a product. */
export type ProductFields = Omit<Product, 'id' | 'version' | 'createdAt' | 'updatedAt'>;

const NOW = (): string => 'UTC_TIMESTAMP(3)';
const UPDATED_COLUMNS =
  'sku name description category price currency stock images status version updated_at'.split(' ');

/** The products table, as one transaction sees it. */
export class ProductRows {
  constructor(private readonly manager: EntityManager) {}

  async find(id: string): Promise<Product | undefined> {
    return (await this.withIds([id]).getMany()).map(toProduct)[0];
  }

  /** Holds the rows until the transaction ends. */
  async lock(ids: string[]): Promise<Product[]> {
    if (ids.length === 0) return [];
    return (await this.withIds(ids).setLock('pessimistic_write').getMany()).map(toProduct);
  }

  /** Locks by id: locking a SKU that is not there locks a gap, and two such writers deadlock. */
  async lockBySku(skus: string[]): Promise<Map<string, Product>> {
    const where = { sku: In(skus) };
    const found = await this.manager.find(ProductEntity, { select: { id: true }, where });
    return bySku(await this.lock(found.map(({ id }) => id)));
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

  /** One statement for any number of locked rows, each of which keeps its SKU. */
  async updateMany(changes: { current: Product; fields: ProductFields }[]): Promise<void> {
    const values = changes.map(({ current: { id, version }, fields }) => ({
      ...fields,
      id,
      version: version + 1,
      updatedAt: NOW,
    }));
    const insert = this.manager.createQueryBuilder().insert().into(ProductEntity);
    await insert.values(values).orUpdate(UPDATED_COLUMNS).updateEntity(false).execute();
  }

  /** The condition and the subtraction are one statement, so two buyers never get the last item. */
  async deduct(id: string, quantity: number): Promise<boolean> {
    const { affected } = await this.manager
      .createQueryBuilder()
      .update(ProductEntity)
      .set({ stock: () => 'stock - :quantity', version: () => 'version + 1', updatedAt: NOW })
      .where('id = :id AND stock >= :quantity', { id: BigInt(id), quantity })
      .execute();
    return affected === 1;
  }

  async delete(id: string): Promise<void> {
    const query = this.manager.createQueryBuilder().delete().from(ProductEntity);
    await query.where('id = :id', { id: BigInt(id) }).execute();
  }

  private withIds(ids: string[]): SelectQueryBuilder<ProductEntity> {
    return this.manager
      .createQueryBuilder(ProductEntity, 'product')
      .where('product.id IN (:...ids)', { ids: ids.map(BigInt) });
  }
}

function bySku(products: Product[]): Map<string, Product> {
  return new Map(products.map((product) => [skuKey(product.sku), product]));
}
