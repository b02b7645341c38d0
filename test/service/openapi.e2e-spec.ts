import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { Locks } from '../../src/lib/index.js';
import { draft, startApp, type TestApp } from '../support/app.js';
import { operationsOf } from '../support/openapi.js';

const PROBLEM = 'application/problem+json';
const NO_SUCH_ID = '987654321';

let app: TestApp;
let document, operations;
beforeAll(async () => {
  app = await startApp({
    env: { METRICS_KEYS: 'a-key-for-the-scraper', HTTP_MAX_LIST_BYTES: `${2 ** 19}` },
  });
  document = (await app.reader.get('/docs-json').expect(200)).body;
  operations = operationsOf(document);
});

const operationAt = (method, path) =>
  operations.find((o) => o.method === method && o.path === path);
const bodyOf = ({ requestBody }) => requestBody?.content['application/json'];
const takes = ({ parameters }, name) => parameters.some((parameter) => parameter.name === name);
const examplesOf = (response) => response?.content?.[PROBLEM]?.examples ?? {};

function send({ method, path }, { id = '5', client = app.writer as TestApp['reader'] } = {}) {
  return client[method](path.replace('{id}', id));
}

function sendExample(operation, options = {} as { id?: string; client?: TestApp['reader'] }) {
  const json = JSON.stringify(bodyOf(operation)?.examples.example.value);
  const body = json?.replaceAll('{{sampleId}}', '5').replaceAll('{{sampleSku}}', 'BW-00000005');
  return send(operation, options).send(body && JSON.parse(body));
}

/** The operation lists this error under its status, with an example that has the same members. */
function expectDocumented(operation, { status, body, headers }, code?: string) {
  const name = body.type?.split(':').at(-1);
  const response = operation.responses[status];
  const shapeOf = (problem) => ({
    route: `${operation.method} ${operation.path}`,
    type: problem?.type,
    title: problem?.title,
    members: Object.keys(problem ?? {}).toSorted(),
  });
  expect(shapeOf(examplesOf(response)[code ?? name]?.value)).toEqual(shapeOf(body));
  expect(response.content[PROBLEM].schema.properties.type.enum).toContain(body.type);
  expect(Boolean(headers['retry-after']) && !response.headers?.['Retry-After']).toBe(false);
}

describe('every route documents the error that it really gives', () => {
  const hasId = (operation) => operation.path.includes('{id}');
  const isWrite = (operation) => operation.method !== 'get';

  it.each([
    ['without a key', (o) => o.security, (o) => send(o, { client: app.reader })],
    ['for a malformed id', hasId, (o) => sendExample(o, { id: '%20' })],
    [
      'for an unknown id',
      (o) => hasId(o) && !o.path.startsWith('/admin'),
      (o) => sendExample(o, { id: NO_SUCH_ID }),
    ],
    ['for a bad parameter', (o) => takes(o, 'limit'), (o) => send(o).query({ limit: 'many' })],
    ['for an unknown field', bodyOf, (o) => send(o).send({ nmae: 'Kettle' })],
    ['for broken JSON', isWrite, (o) => send(o).type('json').send('{"name":')],
    ['for a form', isWrite, (o) => send(o).type('form').send('name=Kettle')],
    ['for a huge body', isWrite, (o) => send(o).type('json').set('Content-Length', '9999999')],
    ['for an old ETag', (o) => takes(o, 'If-Match'), (o) => sendExample(o).set('If-Match', '"0"')],
  ])('%s', async (_, applies, provoke) => {
    expect(operations.filter(applies)).not.toEqual([]);
    for (const operation of operations.filter(applies)) {
      expectDocumented(operation, await provoke(operation));
    }
  });

  it('for a client over its limit', async () => {
    const limits = { THROTTLE_READ_LIMIT: '1', THROTTLE_WRITE_LIMIT: '1' };
    const { writer: client } = await startApp({
      env: { ...limits, THROTTLE_WINDOW_MS: '3600000' },
    });
    await client.get('/products/1').expect(200);
    await client.patch('/products/1').send({}).expect(200);
    for (const operation of operations.filter(
      ({ path }) => !/^.(admin|health|metrics)/.test(path),
    )) {
      expectDocumented(operation, await sendExample(operation, { client }), 'throttled');
    }
  });

  const outdated = { sku: 'BW-00000005', name: 'Kettle', price: '1', version: 0, stock: 1 };
  it.each([
    ['sku-in-use', 'post', '/products', draft({ sku: 'BW-00000006' })],
    ['sku-in-use', 'put', '/products/{id}', draft({ sku: 'BW-00000006' })],
    ['sku-in-use', 'patch', '/products/{id}', { sku: 'BW-00000006' }],
    ['outdated-stock', 'put', '/products/{id}', outdated],
    ['outdated-stock', 'patch', '/products/{id}', outdated],
    ['outdated-stock', 'post', '/products/bulk', [outdated]],
    ['insufficient-stock', 'post', '/products/{id}/deductions', { quantity: 1e6 }],
    ['outdated-stock', 'patch', '/products/bulk', [outdated]],
    ['product-not-found', 'patch', '/products/bulk', [draft()]],
    ['insufficient-stock', 'post', '/deductions', [{ productId: 5, quantity: 1e6 }]],
    ['product-not-found', 'post', '/deductions', [{ productId: NO_SUCH_ID, quantity: 1 }]],
  ])('for %s on %s %s', async (code, method, path, body) => {
    const operation = operationAt(method, path);
    expectDocumented(operation, await send(operation).send(body), code);
  });

  it('for an archived product, and an unknown basket', async () => {
    const { id } = await app.create({ status: 'archived', stock: 1 });
    const deduct = operationAt('post', '/products/{id}/deductions');
    expectDocumented(deduct, await send(deduct, { id }).send({ quantity: 1 }), 'product-archived');
    const checkOut = operationAt('post', '/deductions');
    const items = [{ productId: id, quantity: 1 }];
    expectDocumented(checkOut, await send(checkOut).send({ items }), 'product-archived');
    const cancel = operationAt('delete', '/deductions/{id}');
    expectDocumented(cancel, await send(cancel, { id: randomUUID() }), 'deduction-not-found');
  });

  it('for a key that was used before', async () => {
    const operation = operationAt('post', '/products/{id}/deductions');
    const deduct = (quantity) => send(operation).set('Idempotency-Key', 'k').send({ quantity });
    await deduct(1).expect(201);
    expectDocumented(operation, await deduct(2), 'idempotency-key-reused');
  });

  it('for a busy lock', async () => {
    await app.nest.get(Locks).withLock({ name: 'product' }, '5', () =>
      Promise.all(
        ['put', 'patch', 'delete'].map(async (method) => {
          const operation = operationAt(method, '/products/{id}');
          expectDocumented(operation, await sendExample(operation), 'lock-busy');
        }),
      ),
    );
  });

  it('for a batch of too many bytes', async () => {
    const large = Array.from({ length: 20 }, () => draft({ description: '茶'.repeat(10_000) }));
    const { items } = (await app.writer.post('/products/bulk').send(large).expect(200)).body;
    const response = await app.reader.get(`/products?ids=${items.map(({ id }) => id).join()}`);
    expectDocumented(operationAt('get', '/products'), response, 'batch-too-large');
  });
});

it('names the same errors as the manual', () => {
  const manual = readFileSync('docs/api.md', 'utf8');
  const inManual = [...manual.matchAll(/^\| (\d{3}) +\|([^|]+)/gm)].flatMap(([, status, codes]) =>
    codes.match(/[a-z-]+/g).map((code) => `${status} ${code}`),
  );
  const ofRoutes = operations.flatMap(({ responses }) =>
    Object.entries(responses).flatMap(([status, response]) =>
      Object.keys(examplesOf(response)).map((code) => `${status} ${code}`),
    ),
  );
  const ofAnyRequest = document.info.description.replaceAll('`', '').match(/\b\d{3} [a-z-]+/g);
  expect(new Set([...ofRoutes, ...ofAnyRequest])).toEqual(new Set(inManual));
});

it("states each field's rule in the words of its error", async () => {
  const create = operationAt('post', '/products');
  const { schema } = bodyOf(create);
  const fields = Object.keys(schema.properties);
  const wrong = Object.fromEntries(fields.map((field) => [field, {}]));
  const { errors } = (await send(create).send(wrong).expect(400)).body;

  expect(errors.map(({ field }) => field)).toEqual(expect.arrayContaining(['price', 'images']));
  for (const { field, message } of errors) {
    expect(schema.properties[field].description).toBe(`${message.replace('must', 'Must')}.`);
  }
  expect(create.requestBody.description).toContain('2 decimal places');
  expect(schema.required).toEqual(['sku', 'name', 'price']);
  expect(schema.properties.name).toMatchObject({ type: 'string', maxLength: 255 });
  expect(schema.properties.images).toMatchObject({ type: 'array', maxItems: 20 });
});

it('shows answers with the members that the real ones have', async () => {
  for (const operation of operations.filter(bodyOf)) {
    const { status, body } = await sendExample(operation);
    const { example } = operation.responses[status].content['application/json'];
    expect(Object.keys(body).toSorted()).toEqual(Object.keys(example).toSorted());
    expect(operation.security).toEqual([{ bearer: [] }]);
  }
});

it('leads from the bare address to Swagger UI, which it serves itself', async () => {
  await app.reader.get('/').expect(302).expect('Location', '/docs');
  for (const path of ['/docs', '/docs/']) {
    expect((await app.reader.get(path).expect(200)).text).toContain('/docs/swagger-ui-bundle.js');
  }
  await app.reader.get('/docs/swagger-ui-bundle.js').expect(200);
});
