import { draft, expectProblem, startApp, type TestApp } from '../support/app.js';

let app: TestApp;
beforeAll(async () => {
  app = await startApp({ env: { DATABASE_POOL_SIZE: '5' } });
});

const read = async (id: string) => (await app.reader.get(`/products/${id}`).expect(200)).body;
const sell = (id: string) => app.writer.post(`/products/${id}/deductions`).send({ quantity: 1 });
const times = <T>(length: number, make: (index: number) => T) =>
  Promise.all(Array.from({ length }, (_, index) => make(index)));

describe('POST /products', () => {
  it('fills in the defaults, and answers as the GET of its Location will', async () => {
    const created = await app.writer
      .post('/products')
      .send(draft({ sku: 'NEW' }))
      .expect(201);
    const fetched = await app.reader.get(created.headers.location!).expect(200);

    expect(created.body).toEqual({
      ...draft({ sku: 'NEW' }),
      id: expect.stringMatching(/^\d+$/),
      description: null,
      category: null,
      currency: 'USD',
      stock: 0,
      images: [],
      status: 'active',
      version: 1,
      createdAt: expect.stringMatching(/Z$/),
      updatedAt: created.body.createdAt,
    });
    expect([fetched.text, fetched.headers.etag]).toEqual([created.text, created.headers.etag]);
  });

  it('refuses a SKU in use, whatever its letter case, in a create and in a change', async () => {
    await app.create({ sku: 'Taken-1' });
    const other = await app.create();
    for (const sku of ['Taken-1', 'TAKEN-1', ' taken-1 ']) {
      expectProblem(await app.writer.post('/products').send(draft({ sku })), 409, 'sku-in-use');
      const patch = app.writer.patch(`/products/${other.id}`).send({ sku });
      expectProblem(await patch, 409, 'sku-in-use');
    }
    expect(await read(other.id)).toEqual(other);
  });
});

describe('PUT, PATCH and DELETE', () => {
  const details = { description: 'Old', category: 'home', currency: 'EUR', stock: 7 };

  it('PUT resets what it leaves out, except the stock, and is served at once', async () => {
    const { id, sku, createdAt } = await app.create(details);
    await read(id);
    const { body } = await app.writer.put(`/products/${id}`).send(draft({ sku })).expect(200);

    expect(body).toMatchObject({ description: null, category: null, currency: 'USD', stock: 7 });
    expect(body).toMatchObject({ version: 2, createdAt });
    expect(await read(id)).toEqual(body);
  });

  it('PATCH changes the fields sent, and null clears one', async () => {
    const before = await app.create(details);
    const changes = { name: 'New', category: null, status: 'archived' };
    const { body } = await app.writer.patch(`/products/${before.id}`).send(changes).expect(200);

    expect(body).toEqual({ ...before, ...changes, version: 2, updatedAt: expect.any(String) });
    expect(await read(before.id)).toEqual(body);
  });

  it('DELETE removes a cached product at once', async () => {
    const { id } = await app.create();
    await read(id);
    await app.writer.delete(`/products/${id}`).type('json').expect(204, '');
    expectProblem(await app.reader.get(`/products/${id}`), 404, 'product-not-found');
  });

  it('takes back a fetched body that was edited', async () => {
    const edited = { ...(await read('3')), name: 'Edited', stock: 5 };
    const { body } = await app.writer.put('/products/3').send(edited).expect(200);
    expect(body).toEqual({ ...edited, version: 2, updatedAt: expect.any(String) });
  });

  it.each(['put', 'patch'] as const)(
    '%s of an outdated body does not undo a sale',
    async (verb) => {
      const fetched = await app.create({ stock: 10 });
      const send = (body: object) => app.writer[verb](`/products/${fetched.id}`).send(body);
      await sell(fetched.id).expect(201);

      expectProblem(await send({ ...fetched, name: 'Edited' }), 409, 'outdated-stock');
      await send({ ...fetched, name: 'Edited', stock: 9 }).expect(200);
      await send({ ...fetched, name: 'Again', stock: undefined }).expect(200);
      expect(await read(fetched.id)).toMatchObject({ name: 'Again', stock: 9, version: 4 });
    },
  );

  describe.each(['put', 'patch', 'delete'] as const)('%s', (verb) => {
    const send = (id: string) => app.writer[verb](`/products/${id}`).send(draft());

    it('answers 404 for a missing product and 400 for a malformed id', async () => {
      expectProblem(await send('9000').set('If-Match', '*'), 404, 'product-not-found');
      expectProblem(await send('1e3'), 400, 'invalid-request');
    });

    it('compares If-Match strongly, with any tag of a list', async () => {
      const product = await app.create();
      const { etag } = (await app.reader.get(`/products/${product.id}`)).headers;
      for (const header of ['"other"', `W/${etag}`]) {
        expectProblem(await send(product.id).set('If-Match', header), 412, 'precondition-failed');
      }
      expectProblem(await send(product.id).set('If-None-Match', '*'), 412, 'precondition-failed');
      expect(await read(product.id)).toEqual(product);
      expect((await send(product.id).set('If-Match', `"other", ${etag}`)).ok).toBe(true);
    });
  });

  it('fails If-Match after plain SQL changed the row and left its version alone', async () => {
    const { etag } = (await app.reader.get('/products/4')).headers;
    await app.database.query("UPDATE products SET name = 'By hand' WHERE id = 4");
    const patch = app.writer.patch('/products/4').set('If-Match', etag!).send({ price: 1 });
    expectProblem(await patch, 412, 'precondition-failed');
  });
});

describe('concurrent writes', () => {
  it.each([
    ['with the lock', {}],
    ['with no lock but the row', { DISABLED_DEFENCES: 'lock' }],
  ])('lets one of 20 writers with one ETag win, %s', async (_, env) => {
    const { writer } = await startApp({ database: app.database, redis: app.redis, env });
    const { body, headers } = await writer.post('/products').send(draft());

    const answers = await times(20, (index) =>
      writer
        .patch(`/products/${body.id}`)
        .set('If-Match', headers.etag!)
        .send({ name: `Writer ${index}` }),
    );

    const [winner, ...others] = answers.toSorted((a, b) => a.status - b.status);
    expect(winner!.status).toBe(200);
    for (const loser of others) expect(loser.body.type).toMatch(/precondition-failed|lock-busy/);
    const rows = await app.database.query('SELECT name, version FROM products WHERE id = ?', [
      body.id,
    ]);
    expect(rows).toEqual([{ name: winner!.body.name, version: 2 }]);
  });

  it('finishes 60 writes at once on a pool of 5 connections', async () => {
    const products = await times(60, () => app.create({ stock: 1 }));
    const answers = await times(60, (index) =>
      index % 2
        ? sell(products[index].id)
        : app.writer.patch(`/products/${products[index].id}`).send({ stock: 0 }),
    );
    expect(answers.filter(({ ok }) => !ok).map(({ body }) => body)).toEqual([]);
    const { body } = await app.reader.get(`/products?ids=${products.map(({ id }) => id).join()}`);
    expect(body.items).toEqual(Array(60).fill(expect.objectContaining({ stock: 0, version: 2 })));
  });
});
