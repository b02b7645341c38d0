import { NotFoundException } from '@nestjs/common';
import { createPool, type RowDataPacket } from 'mysql2/promise';
import {
  type Product,
  type ProductRow,
  toProduct,
} from '../../../dist/src/service/products/product.js';

export interface Page {
  items: Product[];
  next: string | null;
}

const pool = createPool({
  uri: process.env.DATABASE_URL,
  connectionLimit: 20,
  supportBigNumbers: true,
  bigNumberStrings: true,
  timezone: 'Z',
});

export async function findProduct(id: string): Promise<Product> {
  const [product] = await select('id = ?', [id]);
  if (!product) throw new NotFoundException();
  return product;
}

export async function findPage(category: string, limit: number): Promise<Page> {
  const found = await select('category = ? ORDER BY id LIMIT ?', [category, limit + 1]);
  const items = found.slice(0, limit);
  return { items, next: found.length > limit ? items.at(-1)!.id : null };
}

/** These serialise to the very bytes that Breakwater sends. */
async function select(where: string, values: unknown[]): Promise<Product[]> {
  const [rows] = await pool.query<RowDataPacket[]>(
    `SELECT *, created_at AS createdAt, updated_at AS updatedAt FROM products WHERE ${where}`,
    values,
  );
  return rows.map((row) => toProduct(row as ProductRow));
}

export async function renameProduct(id: string, name: string): Promise<void> {
  await pool.query('UPDATE products SET name = ? WHERE id = ?', [name, id]);
}
