import { ReceiptSweeper } from '../../src/service/products/deductions/receipt-sweeper.js';
import { expectProblem, startApp, type TestApp } from '../support/app.js';
import { API_KEY } from '../support/index.js';

let app: TestApp;
beforeAll(async () => {
  app = await startApp({ env: { API_KEYS: `${API_KEY}, the-second-write-key` } });
});

function buy(id: string, quantity: unknown, key?: string) {
  const request = app.writer.post(`/products/${id}/deductions`).send({ quantity });
  return key === undefined ? request : request.set('Idempotency-Key', key);
}
const stockOf = async (id: string) => (await app.reader.get(`/products/${id}`)).body.stock;

it('answers with the stock left, raises the version, and shows at once', async () => {
  const { id } = await app.create({ stock: 5 });
  await stockOf(id);
  await buy(id, '2').expect(201, { productId: id, quantity: 2, stock: 3, version: 2 });
  expect(await stockOf(id)).toBe(3);
});

it('refuses more than the stock, and a missing product', async () => {
  const { id } = await app.create({ stock: 5 });
  expect(expectProblem(await buy(id, 6), 409, 'insufficient-stock').stock).toBe(5);
  expectProblem(await buy('9000', 1), 404, 'product-not-found');
  expect(await stockOf(id)).toBe(5);
});

it('does not sell an archived product, and repeats that refusal for its key', async () => {
  const { id } = await app.create({ stock: 5, status: 'archived' });
  expect(expectProblem(await buy(id, 1, 'archived'), 409, 'product-archived').productId).toBe(id);
  await app.writer.patch(`/products/${id}`).send({ status: 'active' }).expect(200);
  expectProblem(await buy(id, 1, 'archived'), 409, 'product-archived');
  expect((await buy(id, 1)).body.stock).toBe(4);
});

it.each([0, -1, 1.5, '', 'two', null, true, undefined, 2 ** 32])(
  'refuses a quantity of %p',
  async (quantity) => {
    const { errors } = expectProblem(await buy('1', quantity), 400, 'invalid-request');
    expect(errors).toEqual([{ field: 'quantity', message: expect.any(String) }]);
  },
);

it('sells exactly the stock to a crowd', async () => {
  const { id } = await app.create({ stock: 20 });
  const answers = await Promise.all(Array.from({ length: 60 }, () => buy(id, 1)));

  const left = answers.filter(({ status }) => status === 201).map(({ body }) => body.stock);
  expect(left.toSorted((a, b) => a - b)).toEqual([...Array(20).keys()]);
  expect(answers.filter(({ status }) => status === 409)).toHaveLength(40);
  expect(await stockOf(id)).toBe(0);
});

describe('with an Idempotency-Key', () => {
  it('deducts once and repeats the first answer, quoted or bare, at once or later', async () => {
    const { id } = await app.create({ stock: 10 });
    const keys = ['order-1', '"order-1"'].flatMap((key) => Array<string>(5).fill(key));
    const answers = await Promise.all(keys.map((key) => buy(id, 3, key).expect(201)));
    await buy(id, 1).expect(201);
    answers.push(await buy(`00${id}`, '3', 'order-1').expect(201));

    expect(new Set(answers.map(({ text }) => text)).size).toBe(1);
    expect(answers[0]!.body.stock).toBe(7);
    expect(await stockOf(id)).toBe(6);
  });

  it('repeats a refusal, even after the stock came back', async () => {
    const { id } = await app.create({ stock: 1 });
    await buy(id, 2, 'order-2').expect(409);
    await app.writer.patch(`/products/${id}`).send({ stock: 50 }).expect(200);
    expect(expectProblem(await buy(id, 2, 'order-2'), 409, 'insufficient-stock').stock).toBe(1);
  });

  it('refuses the key for another quantity or product', async () => {
    await buy('1', 1, 'order-3').expect(201);
    expectProblem(await buy('1', 2, 'order-3'), 422, 'idempotency-key-reused');
    expectProblem(await buy('2', 1, 'order-3'), 422, 'idempotency-key-reused');
  });

  it('keeps the keys of each API key, and of each letter case, apart', async () => {
    const { id } = await app.create({ stock: 10 });
    await buy(id, 1, 'order-4').expect(201);
    await buy(id, 1, 'order-4').set('Authorization', 'Bearer the-second-write-key').expect(201);
    await buy(id, 1, 'ORDER-4').expect(201);
    expect(await stockOf(id)).toBe(7);
  });

  it.each(['', '""', 'k'.repeat(256)])('refuses a key that is empty or too long', async (key) => {
    const { errors } = expectProblem(await buy('1', 1, key), 400, 'invalid-request');
    expect(errors[0].field).toBe('Idempotency-Key');
  });

  it('forgets a key after 24 hours and not before', async () => {
    const { id } = await app.create({ stock: 10 });
    for (const hours of [23, 25]) {
      await buy(id, 1, `aged-${hours}`).expect(201);
      await app.database.query(
        'UPDATE deduction_receipts SET created_at = created_at - INTERVAL ? HOUR WHERE idempotency_key = ?',
        [hours, `aged-${hours}`],
      );
    }
    await app.nest.get(ReceiptSweeper).sweep();

    expect((await buy(id, 1, 'aged-23')).body.stock).toBe(9);
    expect((await buy(id, 1, 'aged-25')).body.stock).toBe(7);
  });
});
