import { NotFoundException } from '@nestjs/common';
import { createPool, type RowDataPacket } from 'mysql2/promise';
import { type Product, type ProductRow, toProduct } from '../../../dist/src/products/product.js';

const pool = createPool({
  uri: process.env.DATABASE_URL,
  connectionLimit: 20,
  supportBigNumbers: true,
  bigNumberStrings: true,
  timezone: 'Z',
});

/** Serialises to the very bytes that Breakwater sends. */
export async function findProduct(id: string): Promise<Product> {
  const [[row]] = await pool.query<RowDataPacket[]>(
    'SELECT *, created_at AS createdAt, updated_at AS updatedAt FROM products WHERE id = ?',
    [id],
  );
  if (!row) throw new NotFoundException();
  return toProduct(row as ProductRow);
}

export async function renameProduct(id: string, name: string): Promise<void> {
  await pool.query('UPDATE products SET name = ? WHERE id = ?', [name, id]);
}
