import { Injectable } from '@nestjs/common';
import { Database } from '../../lib/index.js';
import { toProduct, type Product, type ProductRow } from './product.js';

export const SELECT_PRODUCTS = `SELECT id, sku, name, description, category, price, currency, stock, images,
  status, version, created_at AS createdAt, updated_at AS updatedAt FROM products`;

/**
 * The reads, each with a time limit. Ids are sent as integers: quoted, they may be compared as
 * doubles, and above 2^53 one double stands for several ids.
 */
@Injectable()
export class ProductsRepository {
  constructor(private readonly database: Database) {}

  async findByIds(ids: string[]): Promise<Map<string, Product>> {
    const sql = `${SELECT_PRODUCTS} WHERE id IN (?)`;
    const rows = await this.database.read<ProductRow>(sql, [ids.map(BigInt)]);
    return new Map(rows.map((row) => [row.id, toProduct(row)]));
  }

  /** The primary key holds whole rows, so scanning it would read the entire table from disk. */
  async idsAfter(after: string | undefined, limit: number): Promise<string[]> {
    const sql = 'SELECT id FROM products USE INDEX (products_ids) WHERE id > ? ORDER BY id LIMIT ?';
    const rows = await this.database.read<{ id: string }>(sql, [BigInt(after ?? 0), limit]);
    return rows.map(({ id }) => id);
  }

  async highestId(): Promise<string | undefined> {
    const sql = 'SELECT MAX(id) AS id FROM products';
    const [row] = await this.database.read<{ id: string | null }>(sql, []);
    return row?.id ?? undefined;
  }
}
