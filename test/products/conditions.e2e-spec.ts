import { createHash } from 'node:crypto';
import { expectProblem, startApp, type TestApp } from '../support/app.js';
import { API_KEY } from '../support/index.js';

let app: TestApp;

describe.each(['on', 'off'])('with the fast path %s', (FAST_PATH) => {
  beforeAll(async () => {
    app = await startApp({ env: { FAST_PATH } });
  });

  describe.each(['/products/1', '/products?ids=1,2', '/products?limit=2'])('%s', (path) => {
    it('gives a HEAD that matches the ETag no false Content-Length', async () => {
      const { headers } = await app.reader.get(path);
      const response = await app.reader.head(path).set('If-None-Match', headers.etag).expect(304);
      expect([undefined, headers['content-length']]).toContain(response.headers['content-length']);
      expect(response.headers['content-type'] ?? 'json').toContain('json');
    });

    it('checks If-Match, and before If-None-Match', async () => {
      const { etag } = (await app.reader.get(path)).headers;
      const get = (ifMatch: string) => app.reader.get(path).set('If-Match', ifMatch);
      for (const holds of [etag, `"old", ${etag}`, '*']) await get(holds).expect(200);
      await get(etag).set('If-None-Match', etag).expect(304);
      for (const fails of ['"old"', `W/${etag}`]) {
        expectProblem(await get(fails).set('If-None-Match', etag), 412, 'precondition-failed');
      }
    });
  });
});

it.each([
  ['post', '/products/1', 'DELETE, GET, HEAD, PATCH, PUT'],
  ['options', '/products/?limit=1', 'GET, HEAD, POST'],
  ['get', '/products/1/deductions', 'POST'],
  ['delete', '/health/live', 'GET, HEAD'],
] as const)('answers %s %s with 405 and the methods that it has', async (verb, path, allow) => {
  const response = await app.reader[verb](path);
  expectProblem(response, 405, 'method-not-allowed');
  expect(response.headers.allow).toBe(allow);
});

describe('a deduction', () => {
  const buy = (id: string, headers: object, quantity = 1) =>
    app.writer.post(`/products/${id}/deductions`).set(headers).send({ quantity });
  const stockAfter = async (id: string, key: string, quantity?: number) =>
    (await buy(id, { 'Idempotency-Key': key }, quantity).expect(201)).body.stock;
  const etagOf = async (id: string) => (await app.reader.get(`/products/${id}`)).headers.etag;

  it('sells to one of the buyers who send the same If-Match', async () => {
    const { id } = await app.create({ stock: 10 });
    const condition = { 'If-Match': await etagOf(id) };
    const answers = await Promise.all(Array.from({ length: 5 }, () => buy(id, condition)));
    expect(answers.map(({ status }) => status).toSorted((a, b) => a - b)).toEqual([
      201, 412, 412, 412, 412,
    ]);
    expect((await buy(id, {})).body.stock).toBe(8);
    expectProblem(await buy('9000', condition), 404, 'product-not-found');
  });

  it('repeats its first answer, though its own sale has outdated the If-Match', async () => {
    const { id } = await app.create({ stock: 10 });
    await buy(id, { 'If-Match': '"old"', 'Idempotency-Key': 'once' }).expect(412);
    const headers = { 'If-Match': await etagOf(id), 'Idempotency-Key': 'once' };
    const { body } = await buy(id, headers).expect(201);
    await buy(id, headers).expect(201, body);
  });

  it('tells keys apart by the spaces inside their quotes', async () => {
    const { id } = await app.create({ stock: 10 });
    const keys = ['pad', '"pad "', '"pad  "', '" pad"', `"${'k'.repeat(254)} "`];
    for (let round = 0; round < 2; round++) {
      const stocks = [];
      for (const key of keys) stocks.push(await stockAfter(id, key));
      expect(stocks).toEqual([9, 8, 7, 6, 5]);
    }
  });

  it('finds an older receipt, whose key was stored without its spaces', async () => {
    const { id } = await app.create({ stock: 10 });
    const client = createHash('sha256').update(API_KEY).digest('hex').slice(0, 32);
    await app.database.query(
      'INSERT INTO deduction_receipts (client, idempotency_key, product_id, quantity, outcome) VALUES (?)',
      [[client, 'old', id, 1, JSON.stringify({ kind: 'deducted', stock: 77, version: 2 })]],
    );
    for (const key of ['old', '"old "', '"old "', '" old"']) {
      expect(await stockAfter(id, key)).toBe(77);
    }
    expect(await stockAfter(id, '"old  "', 2)).toBe(8);
  });
});

it('says in the 412 that a proxy has changed the ETag, and what to do', async () => {
  const { etag } = (await app.reader.get('/products/17')).headers;
  const changed = { 'W/': `W/${etag}`, '-gzip': etag.replace(/"$/, '-gzip"') };
  for (const [added, tag] of Object.entries(changed)) {
    for (const send of [
      () => app.reader.get('/products/17'),
      () => app.reader.get('/products?ids=17'),
      () => app.writer.patch('/products/17').send({}),
      () => app.writer.delete('/products/17'),
      () => app.writer.post('/products/17/deductions').send({ quantity: 1 }),
    ]) {
      const refusal = await send().set('If-Match', `"other", ${tag}`);
      const { detail } = expectProblem(refusal, 412, 'precondition-failed');
      expect(detail).toContain('A proxy that compresses');
      expect(detail).toContain(`Send the ETag without the ${added}`);
    }
  }
  const outdated = await app.writer.patch('/products/17').set('If-Match', '"old"').send({});
  expect(expectProblem(outdated, 412, 'precondition-failed').detail).not.toContain('proxy');
});
