import { Injectable } from '@nestjs/common';
import { Database } from '../../../lib/index.js';
import { PRODUCT_STATUSES } from '../product.entity.js';
import type { Catalogue } from './catalogue.js';
import type { Cursor, Listing, Page, Sort } from './page.js';

/** A shop with more categories gets no list of them. */
const MAX_CATEGORIES = 5000;

const ORDERS: Record<Sort, string> = {
  id: 'id',
  price: 'price, id',
  '-price': 'price DESC, id DESC',
};

const INDEXES = {
  everywhere: { id: 'products_status_id', price: 'products_status_price' },
  inCategory: { id: 'products_category_status_id', price: 'products_category_status_price' },
};
/** `INSERT IGNORE` stores an empty status in place of a wrong one. */
const EVERY_STATUS = [...PRODUCT_STATUSES, ''];

type Sql = [text: string, ...parameters: unknown[]];

/** The queries behind the cached lists. Each reads only an index, and none reads a whole row. */
@Injectable()
export class ListsRepository {
  constructor(private readonly database: Database) {}

  /**
   * A page starts at its cursor's place in the index, so a deep page costs what the first does. It
   * has one product more than its limit if another page follows.
   *
   * Each index holds the status before the order. A page of every status reads the start of each
   * status, and merges them. That spares every write the upkeep of three more indexes.
   */
  page(page: Page): Promise<Listing[]> {
    const statuses = page.status ? [page.status] : EVERY_STATUS;
    const parts = statuses.map((status) => rangeOf(page, status));
    const union = parts.map(([text]) => `(${text})`).join(' UNION ALL ');
    return this.database.read<Listing>(
      `SELECT * FROM (${union}) AS ranges ORDER BY ${ORDERS[page.sort]} LIMIT ?`,
      [...parts.flatMap(([, ...parameters]) => parameters), page.limit + 1],
    );
  }

  /** MySQL alone knows which spellings are one SKU. So each row says which of them it answers. */
  async bySkus(skus: string[]): Promise<Map<string, Listing[]>> {
    const one = 'SELECT ? AS asked, id, sku FROM products WHERE sku = ? AND id > 0';
    const rows = await this.database.read<Listing & { asked: number | string }>(
      skus.map(() => one).join(' UNION ALL '),
      skus.flatMap((sku, index) => [index, sku]),
    );
    return new Map(rows.map(({ asked, ...listing }) => [skus[Number(asked)]!, [listing]]));
  }

  /** If its statistics show that categories are large, MySQL reads one index entry for each. */
  async catalogue(): Promise<Catalogue> {
    const rows = await this.database.read<{ category: string | null; highestId: string }>(
      `SELECT category, (SELECT MAX(id) FROM products) AS highestId
       FROM (SELECT DISTINCT category FROM products LIMIT ?) AS categories`,
      [MAX_CATEGORIES + 1],
    );
    const categories = rows.flatMap(({ category }) => category ?? []);
    return {
      highestId: rows[0]?.highestId ?? '0',
      categories: rows.length > MAX_CATEGORIES ? 'too many' : categories,
    };
  }
}

function rangeOf(page: Page, status: string): Sql {
  const { category, sort, after, limit } = page;
  const columns = ['id', category && 'category', page.status && 'status', sort !== 'id' && 'price'];
  const index = INDEXES[category ? 'inCategory' : 'everywhere'][sort === 'id' ? 'id' : 'price'];
  // Plain SQL can make a row with the id 0, which the API never serves.
  const conditions: Sql[] = [['status = ?', status], ['id > 0']];
  if (category) conditions.push(['category = ?', category]);
  if (after) conditions.push(isAfter(after, sort));
  return [
    `SELECT ${columns.filter(Boolean).join(', ')} FROM products FORCE INDEX (${index})
     WHERE ${conditions.map(([text]) => text).join(' AND ')} ORDER BY ${ORDERS[sort]} LIMIT ?`,
    ...conditions.flatMap(([, ...parameters]) => parameters),
    limit + 1,
  ];
}

/** Spelt out, because MySQL does not seek in an index for `(price, id) > (?, ?)`. */
function isAfter({ id, price }: Cursor, sort: Sort): Sql {
  if (sort === 'id') return ['id > ?', BigInt(id)];
  const beyond = sort === 'price' ? '>' : '<';
  const amount = 'CAST(? AS DECIMAL(12, 2))';
  const text = `(price ${beyond} ${amount} OR (price = ${amount} AND id ${beyond} ?))`;
  return [text, price, price, BigInt(id)];
}
