import type { ProductEntity, ProductStatus } from './product.entity.js';

/** A product as the API shows it. */
export interface Product {
  id: string;
  sku: string;
  name: string;
  description: string | null;
  category: string | null;
  price: string;
  currency: string;
  stock: number;
  images: string[];
  status: ProductStatus;
  version: number;
  createdAt: string;
  updatedAt: string;
}

/** MariaDB keeps JSON as text, and a plain query may return it so. */
export type ProductRow = Omit<ProductEntity, 'images'> & { images: string[] | string | null };

/** Every answer is made here, so one row always gives the same bytes and the same ETag. */
export function toProduct(row: ProductRow): Product {
  return {
    id: row.id,
    sku: row.sku,
    name: row.name,
    description: row.description,
    category: row.category,
    price: row.price,
    currency: row.currency,
    stock: row.stock,
    images: (typeof row.images === 'string' ? JSON.parse(row.images) : row.images) ?? [],
    status: row.status,
    version: row.version,
    createdAt: row.createdAt.toJSON(),
    updatedAt: row.updatedAt.toJSON(),
  };
}

/** SKUs that differ only in letter case are one SKU. For ASCII, this is the column's own rule. */
export function skuKey(sku: string): string {
  return lowerAscii(sku);
}

/** Outside ASCII, JavaScript and MySQL disagree on which letters differ only in case. */
export function lowerAscii(text: string): string {
  return text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}
