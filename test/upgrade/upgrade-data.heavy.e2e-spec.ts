import { outboxDrained, redisOf } from '../support/freshness.js';
import { eventually, runBreakwater, waitFor } from '../support/index.js';
import { addRelease1Instance, startRelease1Stack } from '../support/release-1.js';

const BIG_ID = '9007199254740993';
const AWKWARD = [
  { sku: `it's "quoted" \\ %_`, name: '茶壶 🫖 ابريق', price: '0.00', stock: 2 ** 32 - 1 },
  { sku: '007', name: 'Cafe\u0301\u2028</script>', price: '9999999999.99', currency: 'JPY' },
  { sku: 'LONG', name: 'n'.repeat(255), price: '.5', description: 'é\u0000\n\t€'.repeat(2000) },
  { sku: 'EMPTY', name: 'null', price: 1, description: '', category: null, images: [] },
  {
    sku: 'OLD',
    name: 'Old',
    price: 1,
    status: 'archived',
    images: ['https://example.com/ä?a=%22'],
  },
];
const [SOLD, RENAMED, DELETED] = ['1', '2', '3'];
/** A sale, a refusal and a miss: a receipt keeps each of them. */
const DEDUCTIONS = [
  { id: SOLD, quantity: 2, key: 'Sale-1' },
  { id: SOLD, quantity: 1_000_000, key: 'sale-1' },
  { id: '999', quantity: 1, key: 'no-product' },
];

const deduct = (instance, { id, quantity, key }) =>
  instance.http.send(
    'POST',
    `/products/${id}/deductions`,
    { quantity },
    { 'idempotency-key': key },
  );
const outcomeOf = (reply) => ({ ...reply.json(), requestId: undefined, http: reply.status });
const answerOf = ({ status, text, headers }) => ({ status, text, etag: headers.etag });
const rowsOf = (table) => stack.database.query(`SELECT * FROM ${table} ORDER BY 1, 2`);

let stack, upgraded;
/** What release 1 answered and stored, just before it was stopped. */
const before = { answers: new Map(), outcomes: [] };

beforeAll(async () => {
  stack = await startRelease1Stack({ products: 5, proxied: true });
  await stack.database.query(
    "INSERT INTO products (id, sku, name, price) VALUES (?, 'BY-HAND', 'By hand', 0.10)",
    [BigInt(BIG_ID)],
  );
  const old = await addRelease1Instance(stack);
  await old.trusted();
  await stack.filterBuilt();
  await useNormally(old);
  await leaveWritesInOutbox(old);
  before.page = answerOf(await old.http.get('/products?limit=100'));
  await stack.removeInstances();

  before.rows = [await rowsOf('products'), await rowsOf('deduction_receipts')];
  before.outbox = await rowsOf('breakwater_outbox');
  await runBreakwater(['migrate'], { DATABASE_URL: stack.database.url });
}, 300_000);

async function useNormally(old) {
  const ids = [BIG_ID, SOLD];
  for (const product of AWKWARD) {
    const reply = await old.http.send('POST', '/products', product);
    expect(reply.status).toBe(201);
    ids.push(reply.json().id);
  }
  for (const each of DEDUCTIONS) before.outcomes.push(outcomeOf(await deduct(old, each)));
  await outboxDrained(stack.database);
  for (const id of ids) before.answers.set(id, answerOf(await old.read(id)));
}

/** Redis keeps the old entries, and only the outbox knows that they are old. */
async function leaveWritesInOutbox(old) {
  const redis = redisOf(stack);
  for (const id of [RENAMED, DELETED]) {
    const entry = `breakwater:v1:entry:{product:${id}}`;
    await waitFor(() => old.read(id).then(() => redis.exists(entry)));
  }
  old.proxies.redis.cut();
  expect((await old.patch(RENAMED, { name: 'Renamed' })).status).toBe(200);
  expect((await old.http.send('DELETE', `/products/${DELETED}`)).status).toBe(204);
  const created = await old.http.send('POST', '/products', { sku: 'LAST', name: 'Last', price: 1 });
  before.createdId = created.json().id;
}

it('keeps every product, receipt and waiting outbox row through the migration', async () => {
  expect([...before.rows, before.outbox].map(({ length }) => length)).toEqual([11, 3, 3]);
  expect([await rowsOf('products'), await rowsOf('deduction_receipts')]).toEqual(before.rows);
  expect(await rowsOf('breakwater_outbox')).toMatchObject(before.outbox);
});

describe('an instance of this release', () => {
  beforeAll(async () => {
    upgraded = await stack.addInstance();
    await upgraded.trusted();
  });

  it('shows the writes that were waiting, and not what Redis still held', async () => {
    await stack.filterBuilt();
    expect((await upgraded.read(RENAMED)).json().name).toBe('Renamed');
    expect((await upgraded.read(DELETED)).status).toBe(404);
    expect((await upgraded.read(before.createdId)).json().name).toBe('Last');
  });

  it('moves the waiting rows to the log, where they outdate any copy of their products', async () => {
    await outboxDrained(stack.database);
    const tags = (await rowsOf('breakwater_log')).flatMap((row) => JSON.parse(row.tags));
    expect(new Set(tags)).toEqual(
      new Set([...[RENAMED, DELETED, before.createdId].map((id) => `product:${id}`), 'product+']),
    );
  });

  it('gives the same bodies and ETags, from the database and from its cache', async () => {
    for (const [id, answer] of before.answers) {
      expect(answer.status).toBe(200);
      await eventually(async () => expect((await upgraded.read(id)).detail).toBe('local'));
      expect(answerOf(await upgraded.read(id))).toEqual(answer);
      expect((await upgraded.read(id, { 'if-none-match': answer.etag })).status).toBe(304);
    }
    expect(answerOf(await upgraded.http.get('/products?limit=100'))).toEqual(before.page);
  });

  it('answers a repeated deduction from its receipt, and sells nothing twice', async () => {
    expect(before.outcomes.map(({ http }) => http)).toEqual([201, 409, 404]);
    // Without their receipts, the sale would be made again and the other two would now succeed.
    await stack.database.query(
      "INSERT INTO products (id, sku, name, price, stock) VALUES (999, 'NEW', 'New', 1, 5)",
    );
    await stack.database.query('UPDATE products SET stock = 2000000 WHERE id = ?', [SOLD]);
    const products = await rowsOf('products');
    for (const [index, each] of DEDUCTIONS.entries()) {
      expect(outcomeOf(await deduct(upgraded, each))).toEqual(before.outcomes[index]);
    }
    expect(await rowsOf('products')).toEqual(products);
  });

  it('takes a write on the condition of an ETag that release 1 gave', async () => {
    const condition = { 'if-match': before.answers.get(BIG_ID).etag };
    expect((await upgraded.patch(BIG_ID, { name: 'First' }, condition)).status).toBe(200);
    expect((await upgraded.patch(BIG_ID, { name: 'Second' }, condition)).status).toBe(412);
  });

  it('leaves receipts that release 1 reads, so that a retry there sells nothing', async () => {
    const old = await addRelease1Instance(stack);
    const sale = { id: SOLD, quantity: 1, key: 'new-sale' };
    const first = outcomeOf(await deduct(upgraded, sale));
    const basket = [{ productId: SOLD, quantity: 1 }];
    await upgraded.http.send('POST', '/deductions', basket, { 'idempotency-key': 'basket' });
    await upgraded.patch(SOLD, { status: 'archived' });
    await deduct(upgraded, { ...sale, key: 'archived' });

    expect(outcomeOf(await deduct(old, sale))).toEqual({ ...first, http: 201 });
    expect((await deduct(old, { ...sale, key: 'basket' })).status).toBe(422);
    expect((await deduct(old, { ...sale, key: 'archived' })).status).toBe(409);
  });
});
