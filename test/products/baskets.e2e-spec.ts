import { randomUUID } from 'node:crypto';
import { ReceiptSweeper } from '../../src/service/products/deductions/receipt-sweeper.js';
import { expectProblem, startApp, type TestApp } from '../support/app.js';
import { whileLocked } from '../support/host-database.js';
import { API_KEY } from '../support/index.js';

let app: TestApp;
beforeAll(async () => {
  app = await startApp({ products: 100, env: { API_KEYS: `${API_KEY}, the-second-write-key` } });
});

const item = (productId, quantity) => ({ productId, quantity });
function checkOut(items, key?) {
  const request = app.writer.post('/deductions').send({ items });
  return key === undefined ? request : request.set('Idempotency-Key', key);
}
const cancel = (id) => app.writer.delete(`/deductions/${id}`);
const edit = (id, fields) => app.writer.patch(`/products/${id}`).send(fields).expect(200);

/** Creates a product for each stock, and gives their ids. */
async function stocked(...stocks) {
  const ids = [];
  for (const stock of stocks) ids.push((await app.create({ stock })).id);
  return ids;
}
async function stocksOf(...ids) {
  return (await app.reader.get(`/products?ids=${ids.join()}`)).body.items.map(({ stock }) => stock);
}

describe('a basket', () => {
  it('answers with an id and the stock left, in the order sent, and shows at once', async () => {
    const [a, b] = await stocked(5, 3);
    await stocksOf(a, b);
    const { body, headers } = await checkOut([item(b, 3), item(a, 1)]).expect(201);

    expect(body).toEqual({
      id: expect.stringMatching(/^[0-9a-f-]{36}$/),
      items: [
        { productId: b, quantity: 3, stock: 0, version: 2 },
        { productId: a, quantity: 1, stock: 4, version: 2 },
      ],
    });
    expect(headers.location).toBe(`/deductions/${body.id}`);
    expect((await app.reader.get(`/products/${a}`)).body).toMatchObject({ stock: 4, version: 2 });
    expect(await stocksOf(a, b)).toEqual([4, 0]);
  });

  it('sells nothing if any item falls short, and names each that does', async () => {
    const [a, b, c] = await stocked(5, 1, 0);
    const refusal = await checkOut([item(a, 1), item(b, 2), item(c, 1)]);

    expect(expectProblem(refusal, 409, 'insufficient-stock').items).toEqual([
      { productId: b, quantity: 2, reason: 'insufficient-stock', stock: 1 },
      { productId: c, quantity: 1, reason: 'insufficient-stock', stock: 0 },
    ]);
    expect(await stocksOf(a, b, c)).toEqual([5, 1, 0]);
  });

  it('names archived and unknown products too, in the same answer', async () => {
    const [fine, short, archived] = await stocked(5, 0, 5);
    await edit(archived, { status: 'archived' });
    const items = [fine, short, archived].map((id) => item(id, 1));

    const { detail } = expectProblem(await checkOut(items), 409, 'product-archived');
    expect(detail).toContain(`product ${archived} is archived`);
    const missing = await checkOut([...items, item('9000', 1)]);
    expect(expectProblem(missing, 404, 'product-not-found').items).toMatchObject([
      { productId: short, reason: 'insufficient-stock' },
      { productId: archived, reason: 'product-archived' },
      { productId: '9000', reason: 'product-not-found' },
    ]);
    expect(await stocksOf(fine, archived)).toEqual([5, 5]);
  });

  it('adds up a product that is named twice, however its id is written', async () => {
    const [id] = await stocked(5);
    const thrice = [item(id, 1), item(` 00${id}`, '1'), item(Number(id), 1)];

    const { body } = await app.writer.post('/deductions').send(thrice).expect(201);
    expect(body.items).toEqual([{ productId: id, quantity: 3, stock: 2, version: 2 }]);
    const { items } = expectProblem(await checkOut(thrice), 409, 'insufficient-stock');
    expect(items).toMatchObject([{ quantity: 3, stock: 2 }]);
  });

  it('takes 100 products, which is most of the table, and locks no other', async () => {
    const [other] = await stocked(1);
    await app.database.query("UPDATE products SET stock = 200, status = 'active' WHERE id <= 100");
    const items = Array.from({ length: 100 }, (_, at) => item(100 - at, at + 1));
    await whileLocked(app.database, other, () => checkOut(items).expect(201));

    const rows = await app.database.query(
      'SELECT stock FROM products WHERE id <= 100 ORDER BY id DESC',
    );
    expect(rows).toEqual(items.map(({ quantity }) => ({ stock: 200 - quantity })));
  });

  it.each([
    ['no items', undefined, 'items', /required/],
    ['an empty list', [], 'items', /at least one/],
    ['101 items', Array(101).fill(item('1', 1)), 'items', /at most 100/],
    ['an item that is no object', ['1'], 'items[0]', /productId and quantity/],
    ['no productId', [{ quantity: 1 }], 'items[0].productId', /required/],
    ['an id of 0', [item('1', 1), item(0, 1)], 'items[1].productId', /whole number/],
    ['a SKU for an id', [item('KETTLE', 1)], 'items[0].productId', /whole number/],
    ['a number that JSON may have rounded', [item(2 ** 53, 1)], 'items[0].productId', /string/],
    ['a quantity of 0', [item('1', 0)], 'items[0].quantity', /whole number/],
    ['a misspelt field', [{ ...item('1', 1), qty: 1 }], 'items[0].qty', /not a known field/],
  ])('is refused with %s', async (_, items, field, message) => {
    const { errors } = expectProblem(await checkOut(items), 400, 'invalid-request');
    expect(errors).toEqual([{ field, message: expect.stringMatching(message) }]);
  });
});

describe('a basket with an Idempotency-Key', () => {
  it('is sold once, in any order, quoted or bare, at once or later', async () => {
    const [a, b] = await stocked(10, 10);
    const items = [item(a, 2), item(b, 1)];
    const answers = await Promise.all([
      checkOut(items, 'order-1'),
      checkOut(items.toReversed(), '"order-1"'),
      checkOut([item(a, 1), item(b, 1), item(`0${a}`, 1)], 'order-1'),
    ]);
    await checkOut(items).expect(201);
    answers.push(await checkOut(items, 'order-1').expect(201));

    expect(new Set(answers.map(({ text, headers }) => text + headers.location)).size).toBe(1);
    expect(await stocksOf(a, b)).toEqual([6, 8]);
  });

  it('is sold once if the header is repeated or has an X-, and refused with two keys or a condition', async () => {
    const [id] = await stocked(5);
    const items = [item(id, 1)];
    await checkOut(items, ['twice', '"twice"']).expect(201);
    await checkOut(items, 'twice').expect(201);
    await checkOut(items).set('X-Idempotency-Key', 'twice').expect(201);
    expectProblem(await checkOut(items, ['one', 'another']), 400, 'invalid-request');
    expectProblem(await checkOut(items).set('If-Match', '"any"'), 400, 'invalid-request');
    expect(await stocksOf(id)).toEqual([4]);
  });

  it('repeats a refusal, even after the stock came back', async () => {
    const [id] = await stocked(1);
    const first = await checkOut([item(id, 2)], 'order-2').expect(409);
    await edit(id, { stock: 50 });
    const repeat = await checkOut([item(id, 2)], 'order-2').expect(409);
    expect(repeat.body).toEqual({ ...first.body, requestId: expect.any(String) });
  });

  it('refuses the key for other items, or on the other route, but not from another API key', async () => {
    const [a, b] = await stocked(10, 10);
    const single = (key) =>
      app.writer
        .post(`/products/${a}/deductions`)
        .set('Idempotency-Key', key)
        .send({ quantity: 1 });
    await checkOut([item(a, 1)], 'order-3').expect(201);
    await single('order-4').expect(201);

    for (const reuse of [
      () => checkOut([item(a, 2)], 'order-3'),
      () => checkOut([item(a, 1), item(b, 1)], 'order-3'),
      () => single('order-3'),
      () => checkOut([item(a, 1)], 'order-4'),
    ]) {
      expectProblem(await reuse(), 422, 'idempotency-key-reused');
    }
    await checkOut([item(b, 1)], 'order-3')
      .set('Authorization', 'Bearer the-second-write-key')
      .expect(201);
    expect(await stocksOf(a, b)).toEqual([8, 9]);
  });

  it('gets its first answer after a cancel, and is not sold again', async () => {
    const [id] = await stocked(5);
    const { body } = await checkOut([item(id, 2)], 'order-5').expect(201);
    await cancel(body.id).expect(204);
    await checkOut([item(id, 2)], 'order-5').expect(201, body);
    expect(await stocksOf(id)).toEqual([5]);
  });
});

describe('a cancel', () => {
  it('puts the stock back once, whoever sends it and however often, and shows at once', async () => {
    const [a, b] = await stocked(5, 5);
    const { id } = (await checkOut([item(a, 2), item(b, 5)])).body;
    await checkOut([item(a, 1)]).expect(201);
    await stocksOf(a, b);

    await Promise.all(Array.from({ length: 10 }, () => cancel(id).expect(204)));
    await cancel(id.toUpperCase()).set('Authorization', 'Bearer the-second-write-key').expect(204);

    expect(await stocksOf(a, b)).toEqual([4, 5]);
    expect((await app.reader.get(`/products/${b}`)).body.version).toBe(3);
  });

  it('skips a deleted product, refills an archived one, and stops at the largest stock', async () => {
    const ids = await stocked(5, 5, 5);
    const { id } = (await checkOut(ids.map((one) => item(one, 2)))).body;
    await app.writer.delete(`/products/${ids[0]}`).expect(204);
    await edit(ids[1], { status: 'archived' });
    await edit(ids[2], { stock: 2 ** 32 - 2 });

    await cancel(id).expect(204);
    expect(await stocksOf(...ids)).toEqual([5, 2 ** 32 - 1]);
  });

  it.each([randomUUID(), '1', '%F0%9F%AB%96'])('is a 404 for the id %s', async (id) => {
    expectProblem(await cancel(id), 404, 'deduction-not-found');
  });

  it('works for 30 days and no longer', async () => {
    const [product] = await stocked(10);
    const ids = [];
    for (const days of [29, 31]) {
      ids.push((await checkOut([item(product, 1)])).body.id);
      const age = 'UPDATE baskets SET created_at = created_at - INTERVAL ? DAY WHERE id = ?';
      await app.database.query(age, [days, ids.at(-1)]);
    }
    await app.nest.get(ReceiptSweeper).sweep();

    await cancel(ids[0]).expect(204);
    await cancel(ids[1]).expect(404);
    expect(await stocksOf(product)).toEqual([9]);
  });
});

it('keeps apart two ids above 2^53 that are one double', async () => {
  const ids = ['9007199254740992', '9007199254740993'];
  const rows = ids.map((id) => [BigInt(id), `BIG-${id}`, 'Big', 1, 10]);
  await app.database.query('INSERT INTO products (id, sku, name, price, stock) VALUES ?', [rows]);
  const stocks = async () =>
    (await app.database.query("SELECT stock FROM products WHERE name = 'Big' ORDER BY id")).map(
      ({ stock }) => stock,
    );

  const { id } = (await checkOut([item(ids[1], 3), item(ids[0], 1)]).expect(201)).body;
  expect(await stocks()).toEqual([9, 7]);
  await cancel(id).expect(204);
  expect(await stocks()).toEqual([10, 10]);
});
