import { gzipSync } from 'node:zlib';
import { draft, expectProblem, startApp, type TestApp } from '../support/app.js';

let app: TestApp;
beforeAll(async () => {
  app = await startApp();
});

const post = (fields: object) => app.writer.post('/products').send(draft(fields));
const countRows = () => app.database.query('SELECT COUNT(*) AS count FROM products');

/** Sends exactly these bytes. */
function postRaw(type: string, body: string | Buffer, path = '/products') {
  return app.writer
    .post(path)
    .set('Content-Type', type)
    .serialize((bytes) => bytes)
    .send(body);
}

describe('the body as a whole', () => {
  it.each([
    ['application/json; charset=utf-8', ''],
    ['Application/JSON;charset="UTF-8"', ''],
    ['application/merge-patch+json', ''],
    ['application/json', '\uFEFF'],
    ['application/json', '\r\n\t '],
  ])('is accepted as %s after %j', async (type, start) => {
    const response = await postRaw(type, start + JSON.stringify(draft({ name: 'Café' })));
    expect([response.status, response.body.name]).toEqual([201, 'Café']);
  });

  it.each(['application/x-www-form-urlencoded', 'text/plain', 'json'])(
    'is refused as %s, with the header to send',
    async (type) => {
      const response = await postRaw(type, JSON.stringify(draft()));
      const { detail } = expectProblem(response, 415, 'unsupported-media-type');
      expect(detail).toContain('Content-Type: application/json');
    },
  );

  it('is refused when compressed', async () => {
    const request = postRaw('application/json', gzipSync('{}')).set('Content-Encoding', 'gzip');
    expect(expectProblem(await request, 415, 'unsupported-media-type').detail).toMatch(/Encoding/);
  });

  it.each([
    ['broken', '{"sku": "A",}', 'malformed-body', /not valid JSON.*position 12/],
    ['Latin-1', Buffer.from('{"name":"Café"}', 'latin1'), 'malformed-body', /UTF-8/],
    ['UTF-16', Buffer.from('\uFEFF{}', 'utf16le'), 'malformed-body', /UTF-8/],
    ['nested too deep', '['.repeat(100_000), 'malformed-body', /deeper than 8 levels/],
    ['empty', '', 'invalid-request', /body is empty/],
    ['null', 'null', 'invalid-request', /body must be a JSON object/],
    ['a list', '[]', 'invalid-request', /body must be a JSON object/],
  ])('is refused with the cause when it is %s', async (_, body, code, cause) => {
    expect(expectProblem(await postRaw('application/json', body), 400, code).detail).toMatch(cause);
  });

  it.each([
    ['/products', 262_144],
    ['/products/bulk', 4_194_304],
  ])('is refused by %s past %i bytes, before it is sent', async (path, limit) => {
    const request = app.writer.post(path).type('json');
    const response = await request.set('Content-Length', String(limit + 1));
    expect(expectProblem(response, 413, 'body-too-large').detail).toContain(`${limit} bytes`);
  });

  it('gets a short answer however much is wrong with it', async () => {
    const unknown = Object.fromEntries(Array.from({ length: 5000 }, (_, at) => [`f${at}`, 0]));
    const { errors, detail } = expectProblem(await post(unknown), 400, 'invalid-request');
    expect(errors).toHaveLength(20);
    expect(detail).toMatch(/and more\.$/);
  });
});

describe('a field', () => {
  it.each([
    ['price', 19.9, '19.90'],
    ['price', '19.9', '19.90'],
    ['price', ' 019.90 ', '19.90'],
    ['price', 20, '20.00'],
    ['price', '.5', '0.50'],
    ['price', 0, '0.00'],
    ['price', 9_999_999_999.99, '9999999999.99'],
    ['currency', ' usd', 'USD'],
    ['sku', '  SPACED 1\t', 'SPACED 1'],
    ['sku', 4006381333931, '4006381333931'],
    ['stock', '12', 12],
    ['status', 'Archived', 'archived'],
    ['images', null, []],
    ['images', [' https://example.com/a b.jpg '], ['https://example.com/a b.jpg']],
    ['name', '🌊'.repeat(255), '🌊'.repeat(255)],
  ])('%s sent as %j is stored in its clean form', async (field, sent, stored) => {
    expect((await post({ [field]: sent }).expect(201)).body[field]).toEqual(stored);
  });

  it.each([
    ...['19,99', '$19.99', 19.999, '19.999', -1, 0.1 + 0.2, 1e21, '1e3', '', null, undefined].map(
      (price) => ['price', price],
    ),
    ['price', '12345678901'],
    ['prcie', '19.99'],
    ['__proto__', { stock: 5 }],
    ['currency', 'DOLLAR'],
    ['currency', 'ABC'],
    ['sku', ' '],
    ['sku', 'É-1'],
    ['sku', 'x'.repeat(65)],
    ['name', ''],
    ['name', 'x'.repeat(256)],
    ['name', 'half \ud83c'],
    ['name', { en: 'Kettle' }],
    ['stock', -1],
    ['stock', 1.5],
    ['stock', null],
    ['status', 'deleted'],
    ['description', 'x'.repeat(10_001)],
    ['images', 'https://example.com/a.jpg'],
    ['images', Array(21).fill('https://example.com/a.jpg')],
    ['images', ['javascript:alert(1)']],
  ] as [string, unknown][])('%s is named when it is wrong (%#)', async (field, value) => {
    const before = await countRows();
    const { errors } = expectProblem(await post({ [field]: value }), 400, 'invalid-request');
    expect(errors).toEqual([
      { field: expect.stringMatching(`^${field}`), message: expect.stringMatching(/^(must|is) /) },
    ]);
    expect(await countRows()).toEqual(before);
  });

  it.each([
    '<script>alert("x")</script>',
    "Robert'); DROP TABLE products; --",
    'Two\r\nX-Injected: lines',
    'Back\\slash \\" ? :id :...ids $& \u0000 [[[[[[[[[[ end',
    '茶壶 إبريق 🫖',
  ])('keeps the text %j as text, through every kind of write', async (name) => {
    const created = await post({ name }).expect(201);
    const { id, sku } = created.body;
    const patched = await app.writer.patch(`/products/${id}`).send({ description: name });
    const saved = await app.writer
      .post('/products/bulk')
      .send([draft({ sku, name, category: name })]);
    const fetched = await app.reader.get(`/products/${id}`);

    expect([created.body.name, patched.body.description]).toEqual([name, name]);
    expect([saved.body.items[0].category, fetched.body.name]).toEqual([name, name]);
    expect(fetched.type).toBe('application/json');
    expect(fetched.headers).not.toHaveProperty('x-injected');
  });
});
