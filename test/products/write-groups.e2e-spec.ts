import { DeductionsService } from '../../src/service/products/deductions/deductions.service.js';
import { ProductsService } from '../../src/service/products/products.service.js';
import { TransactionRunner } from '../../src/lib/stores/database/transaction-runner.js';
import { startApp, type TestApp } from '../support/app.js';
import { otherClient, whileLocked } from '../support/host-database.js';

let app: TestApp, transactions;
beforeAll(async () => {
  app = await startApp();
  transactions = jest.spyOn(app.nest.get(TransactionRunner), 'run');
});

/** Calls made in one tick all wait for the same transaction. Gives each result, or its error's code. */
async function together(...calls) {
  transactions.mockClear();
  return Promise.all(calls.map((call) => call().catch((error) => error.code ?? error.message)));
}

const buy =
  (productId, quantity, key?, conditions = {}) =>
  () =>
    app.nest
      .get(DeductionsService)
      .deduct({ productId, quantity }, conditions, { client: 'shop', key });
const patch =
  (id, fields, conditions = {}) =>
  () =>
    app.nest.get(ProductsService).patch(id, fields, conditions);
const read = (id) => app.reader.get(`/products/${id}`);

describe('buyers who wait for one product', () => {
  it('share one transaction, and each gets its own answer and receipt', async () => {
    const { id } = await app.create({ stock: 10 });
    await together(buy(id, 1, 'earlier'));
    const buyers = [
      buy(id, 2, 'a'),
      buy(id, 8, 'too many'),
      buy(id, 1, 'earlier'),
      buy(id, 2, 'a'),
      buy(id, 3, 'a'),
      buy(id, 7, 'last'),
    ];

    const answers = await together(...buyers);

    expect(transactions).toHaveBeenCalledTimes(1);
    expect(answers).toMatchObject([
      { stock: 7, version: 3 },
      'insufficient-stock',
      { stock: 9, version: 2 },
      { stock: 7, version: 3 },
      'idempotency-key-reused',
      { stock: 0, version: 4 },
    ]);
    expect((await read(id)).body).toMatchObject({ stock: 0, version: 4 });
    expect(await together(...buyers)).toEqual(answers);
  });

  it('are checked against the stored row if they send an ETag', async () => {
    const { id } = await app.create({ stock: 10 });
    const conditions = { 'if-match': (await read(id)).headers.etag };

    const answers = await together(buy(id, 1), buy(id, 1, 'etag', conditions), buy(id, 1));

    expect(answers).toMatchObject([{ stock: 9 }, 'precondition-failed', { stock: 8 }]);
  });

  it('go on when one of their keys is held by a transaction that does not end', async () => {
    const { id } = await app.create({ stock: 10 });
    const frozen = await otherClient(app.database.url);
    await frozen('START TRANSACTION');
    await frozen(
      "INSERT INTO deduction_receipts (client, idempotency_key, product_id, quantity) VALUES ('shop', 'held', 1, 1)",
    );

    const answers = await together(buy(id, 1, 'x'), buy(id, 1, 'y'), buy(id, 1, 'held'));

    await frozen('ROLLBACK');
    expect(answers).toMatchObject([{ stock: 9 }, { stock: 8 }, 'database-unavailable']);
  });

  it('get their first answer for a repeat, even while another client holds the product', async () => {
    const { id } = await app.create({ stock: 10 });
    const [first] = await together(buy(id, 1, 'sold'));

    const answers = await whileLocked(app.database, id, () =>
      together(buy(id, 1, 'sold'), buy(id, 1, 'new')),
    );

    expect(answers).toEqual([first, 'database-unavailable']);
  });

  it('sell once when one key is sent for two products at the same time', async () => {
    const products = await Promise.all([app.create({ stock: 5 }), app.create({ stock: 5 })]);

    const answers = await together(
      ...products.flatMap(({ id }) => [buy(id, 1, 'both'), buy(id, 1, `only ${id}`)]),
    );

    expect(answers.filter((answer) => typeof answer === 'string')).toEqual([
      'idempotency-key-reused',
    ]);
    const stocks = await Promise.all(products.map(async ({ id }) => (await read(id)).body.stock));
    expect(stocks.toSorted((a, b) => a - b)).toEqual([3, 4]);
  });
});

describe('edits that wait for one product', () => {
  it('share one transaction, in which each sees the one before it and fails alone', async () => {
    const [{ id }, other] = [await app.create({ stock: 5 }), await app.create({})];
    const conditions = { 'if-match': (await read(id)).headers.etag };

    const answers = await together(
      patch(id, { name: 'First' }, conditions),
      patch(id, { name: 'Lost' }, conditions),
      patch(id, { sku: other.sku }),
      patch(id, { category: 'moved' }),
    );

    expect(transactions).toHaveBeenCalledTimes(1);
    expect(answers).toMatchObject([
      { name: 'First', version: 2 },
      'precondition-failed',
      'sku-in-use',
      { name: 'First', category: 'moved', version: 3 },
    ]);
    expect((await read(id)).body).toEqual(answers[3]);
  });

  it('are not failed by one whose new SKU another transaction holds', async () => {
    const { id } = await app.create({});
    const frozen = await otherClient(app.database.url);
    await frozen('START TRANSACTION');
    await frozen("INSERT INTO products (sku, name, price) VALUES ('HELD', 'Held', 1)");

    const answers = await together(patch(id, { name: 'Kept' }), patch(id, { sku: 'HELD' }));

    await frozen('ROLLBACK');
    expect(answers).toMatchObject([{ name: 'Kept', version: 2 }, 'database-unavailable']);
  });

  it('are not failed by one that MySQL refuses', async () => {
    const { id } = await app.create({});

    const answers = await together(
      patch(id, { name: 'Before' }),
      patch(id, { name: 'x'.repeat(70_000) }),
      patch(id, { stock: 7 }),
    );

    expect(answers).toMatchObject([{ version: 2 }, 'ER_DATA_TOO_LONG', { version: 3, stock: 7 }]);
  });
});
