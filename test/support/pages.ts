export const idsOf = ({ body }) => body.items.map(({ id }) => id);

/** Which layer gave a list's ids, by `Cache-Status`. */
export const idsSourceOf = ({ headers }) => /ids=(\w+)/.exec(headers['cache-status'])?.[1];

/** Every id of a list, following `next` to its end. */
export async function walk(app, query, headers = {}) {
  const ids = [];
  for (let after = ''; after !== null;) {
    const page = await app.reader.get(`/products?${query}&after=${after}`).set(headers).expect(200);
    ids.push(...idsOf(page));
    after = page.body.next;
  }
  return ids;
}

/** The same list, from a query that knows nothing of pages. */
export async function idsInMysql(database, { category, status, sort = 'id' }) {
  const order = { id: 'id', price: 'price, id', '-price': 'price DESC, id DESC' }[sort];
  const rows = await database.query(
    `SELECT CAST(id AS CHAR) AS text FROM products
     WHERE (? IS NULL OR category = ?) AND (? IS NULL OR status = ?) ORDER BY ${order}`,
    [category, category, status, status],
  );
  return rows.map(({ text }) => text);
}

/** Lists that a product enters and leaves, as it is created in `left`, moved, repriced and archived. */
export const LISTS = [
  { category: 'left' },
  { category: 'right', status: 'active', sort: 'price' },
  { category: 'right', status: 'archived' },
  { sort: '-price' },
];
export const queryOf = (filter) => `${new URLSearchParams(filter)}&limit=100`;
