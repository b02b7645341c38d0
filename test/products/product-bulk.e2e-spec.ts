import { draft, expectProblem, startApp, type TestApp } from '../support/app.js';
import { whileLocked } from '../support/host-database.js';

let app: TestApp;
beforeAll(async () => {
  app = await startApp();
});

const bulk = (body: object) => app.writer.post('/products/bulk').send(body);
const table = () => app.database.query('SELECT * FROM products ORDER BY id');
const drafts = (length: number) => Array.from({ length }, () => draft());

it('creates and replaces by SKU in any letter case, and answers in the order sent', async () => {
  const old = await app.create({ sku: 'Bulk-1', stock: 5, category: 'home' });
  await app.reader.get(`/products/${old.id}`).expect(200);

  const items = [draft({ sku: 'Bulk-2' }), draft({ sku: 'BULK-1', name: 'Replaced' })];
  const { body } = await bulk({ items }).expect(200);

  expect(body).toMatchObject({
    created: 1,
    updated: 1,
    items: [
      { sku: 'Bulk-2', version: 1 },
      { id: old.id, sku: 'BULK-1', name: 'Replaced', stock: 5, category: null, version: 2 },
    ],
  });
  expect(body.items[1].createdAt).toBe(old.createdAt);
  const fetched = await app.reader.get(`/products?ids=${body.items[0].id},${old.id}`);
  expect(fetched.body.items).toEqual(body.items);
});

it('takes a bare list, an empty one, and the answer of a list route', async () => {
  const page = await app.reader.get('/products?limit=3');
  expect((await bulk(drafts(2))).body).toMatchObject({ created: 2, updated: 0 });
  expect((await bulk([])).body).toEqual({ created: 0, updated: 0, items: [] });
  expect((await bulk(page.body)).body).toMatchObject({ created: 0, updated: 3 });
});

it('takes 1,000 products of 1 KB, twice, and refuses 1,001', async () => {
  const items = drafts(1000).map((item) => ({ ...item, description: 'x'.repeat(1000) }));
  expect((await bulk(items)).body).toMatchObject({ created: 1000, updated: 0 });
  expect((await bulk(items)).body).toMatchObject({ created: 0, updated: 1000 });

  const { detail } = expectProblem(await bulk(drafts(1001)), 400, 'invalid-request');
  expect(detail).toBe('items must be a list of at most 1000 products.');
});

it.each([
  ['a bad price', [draft(), draft({ price: '19,99' })], 'items[1].price'],
  ['a misspelt field', [draft({ nmae: 'x' }), draft()], 'items[0].nmae'],
  ['an item that is no object', [draft(), 7], 'items[1]'],
  ['one SKU in two letter cases', [draft({ sku: 'ab' }), draft({ sku: 'AB' })], 'items[1].sku'],
])('names the item with %s, and writes nothing', async (_, items, field) => {
  const before = await table();
  const { errors } = expectProblem(await bulk(items), 400, 'invalid-request');
  expect(errors).toEqual([{ field, message: expect.any(String) }]);
  expect(await table()).toEqual(before);
});

it('writes nothing when one item would undo a sale', async () => {
  const [fine, sold] = [await app.create(), await app.create({ stock: 3 })];
  await app.writer.post(`/products/${sold.id}/deductions`).send({ quantity: 1 }).expect(201);
  const before = await table();

  const refusal = await bulk([draft(), { ...fine, name: 'Changed' }, sold]);

  expect(expectProblem(refusal, 409, 'outdated-stock').detail).toMatch(/^items\[2\]\.stock /);
  expect(await table()).toEqual(before);
});

it('creates each SKU once when several requests bring the same new ones', async () => {
  const items = drafts(20);
  const answers = await Promise.all([1, 2, 3, 4].map(() => bulk(items).expect(200)));
  expect(answers.map(({ body }) => body.created).toSorted((a, b) => a - b)).toEqual([0, 0, 0, 20]);
});

describe('PATCH', () => {
  const patch = (body: object) => app.writer.patch('/products/bulk').send(body);

  it('changes only the fields sent, by SKU in any letter case, and shows at once', async () => {
    const full = {
      stock: 5,
      category: 'home',
      description: 'Old',
      images: ['https://example.com/a'],
    };
    const a = await app.create({ ...full, sku: 'Patch-A' });
    const b = await app.create({ ...full, sku: '4711' });
    await app.reader.get(`/products?ids=${b.id},${a.id}`).expect(200);
    const changed = {
      name: "茶壶 🫖 ?'); --",
      images: ['https://example.com/ä?b'],
      status: 'archived',
    };

    const { body } = await patch({
      items: [
        { sku: 4711, ...changed, currency: 'eur', category: null, stock: '7' },
        { sku: ' pATCH-a ', price: 9999999999.99, description: null, images: null },
      ],
    }).expect(200);

    const written = ({ id, sku }) => ({ id, sku, version: 2, updatedAt: expect.any(String) });
    expect(body).toEqual({
      updated: 2,
      items: [
        { ...written(b), ...changed, currency: 'EUR', category: null, stock: 7 },
        { ...written(a), price: '9999999999.99', description: null, images: [] },
      ],
    });
    expect((await app.reader.get(`/products?ids=${b.id},${a.id}`)).body.items).toEqual([
      { ...b, ...body.items[0] },
      { ...a, ...body.items[1] },
    ]);
  });

  it('gives a small answer when only the prices of 1,000 large products change', async () => {
    const items = drafts(1000).map((item) => ({ ...item, description: 'x'.repeat(3000) }));
    await bulk(items).expect(200);
    const { body, text } = await patch(items.map(({ sku }) => ({ sku, price: 5 }))).expect(200);
    expect(text.length).toBeLessThan(200_000);
    expect(body.items).toMatchObject(items.map(({ sku }) => ({ sku, price: '5.00', version: 2 })));
  });

  it('takes a bare list, an empty one, and the answer of a list route', async () => {
    const page = await app.reader.get('/products?limit=3');
    expect((await patch(page.body)).body.updated).toBe(3);
    expect((await patch([{ sku: page.body.items[0].sku }])).body.updated).toBe(1);
    await patch([]).expect(200, { updated: 0, items: [] });
  });

  it('changes 1,000 products in a large body, each to its own price, and refuses 1,001', async () => {
    const items = drafts(1000);
    await bulk(items).expect(200);
    const prices = items.map(({ sku }, at) => ({
      sku,
      price: `${at}.10`,
      description: 'x'.repeat(300),
    }));

    // A statement that scanned the table would wait for this product.
    const { body } = await whileLocked(app.database, 1, () => patch(prices).expect(200));
    expect(body.items).toMatchObject(prices);
    const { detail } = expectProblem(await patch(drafts(1001)), 400, 'invalid-request');
    expect(detail).toBe('items must be a list of at most 1000 products.');
  });

  it("refuses an item with another product's id, and a condition that it cannot check", async () => {
    const [a, b] = [await app.create(), await app.create()];
    const { errors } = expectProblem(await patch([{ ...a, sku: b.sku }]), 400, 'invalid-request');
    expect(errors[0].field).toBe('items[0].id');
    expectProblem(await patch([b]).set('If-Match', '"any"'), 400, 'invalid-request');
    expect((await app.reader.get(`/products/${b.id}`)).body).toEqual(b);
  });

  it('names every unknown SKU, and writes nothing', async () => {
    const { sku } = await app.create();
    const before = await table();
    const refusal = await patch(['Nope-1', sku, 'Nope-2'].map((one) => ({ sku: one, price: 1 })));

    expect(expectProblem(refusal, 404, 'product-not-found')).toMatchObject({
      missing: ['Nope-1', 'Nope-2'],
      detail: expect.stringMatching(/"Nope-1".*"Nope-2"/),
    });
    expect(await table()).toEqual(before);
  });

  it.each([
    ['no SKU', [{ id: '1', price: 1 }], 'items[0].sku'],
    ['a bad price', [{ sku: 'a' }, { sku: 'b', price: '19,99' }], 'items[1].price'],
    ['a name of null', [{ sku: 'a', name: null }], 'items[0].name'],
    ['a misspelt field', [{ sku: 'a', prise: 1 }], 'items[0].prise'],
    ['one SKU in two letter cases', [{ sku: 'ab' }, { sku: 'AB' }], 'items[1].sku'],
  ])('names the item with %s', async (_, items, field) => {
    const { errors } = expectProblem(await patch(items), 400, 'invalid-request');
    expect(errors).toEqual([{ field, message: expect.any(String) }]);
  });

  it('writes nothing when one item would undo a sale', async () => {
    const [fine, sold] = [await app.create(), await app.create({ stock: 3 })];
    await app.writer.post(`/products/${sold.id}/deductions`).send({ quantity: 1 }).expect(201);
    const before = await table();

    const refusal = await patch([{ sku: fine.sku, name: 'Changed' }, sold]);

    expect(expectProblem(refusal, 409, 'outdated-stock').detail).toMatch(/^items\[1\]\.stock /);
    expect(await table()).toEqual(before);
  });
});
