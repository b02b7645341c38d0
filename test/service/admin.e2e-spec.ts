import { RedisConnection } from '../../src/lib/index.js';
import { detailOf, expectProblem, startApp, type TestApp } from '../support/app.js';
import { outboxDrained } from '../support/freshness.js';
import { eventually, waitFor } from '../support/index.js';

const ADMIN_KEY = 'a-key-for-admins-only';
const POSTS = ['invalidate/1', 'invalidate-all', 'warm-up', 'rebuild-filter'];

let app: TestApp;
const asAdmin = (request) => request.auth(ADMIN_KEY, { type: 'bearer' });
const get = (path) => asAdmin(app.reader.get(`/admin/${path}`));
const post = (path) => asAdmin(app.reader.post(`/admin/${path}`));
const read = (id) => app.reader.get(`/products/${id}`);
const rename = (id, name) =>
  app.database.query('UPDATE products SET name = ? WHERE id = ?', [name, id]);

beforeAll(async () => {
  app = await startApp({ products: 300, env: { ADMIN_KEYS: ADMIN_KEY } });
});

it('refuses a request without a key, or with a key that may only write', async () => {
  for (const client of [app.reader, app.writer]) {
    expectProblem(await client.get('/admin/hot-keys'), 401, 'unauthorized');
    for (const path of POSTS)
      expectProblem(await client.post(`/admin/${path}`), 401, 'unauthorized');
  }
});

it('lists the products read most, with their shares, and no missing id', async () => {
  await read('1');
  for (let round = 0; round < 10; round++) {
    await Promise.all(['1', '1', '001', '2', '9999', '9999', '9999', '9999'].map(read));
  }
  await eventually(async () => {
    const { body } = await get('hot-keys').expect(200);
    expect(body.keys.map(({ key }) => key)).toEqual(['1', '2']);
    expect(body.concentration.top1).toBeCloseTo(0.75, 1);
    expect(body.concentration.top10).toBeCloseTo(1);
    expect(body.scope).toBe('fleet');
  });
  expect((await get('hot-keys?limit=1')).body.keys).toHaveLength(1);
  expect((await post('warm-up').expect(200)).body).toMatchObject({ fresh: 2, loaded: 0 });
});

it('warms the ids that it is given, once each, and stores nothing for a missing one', async () => {
  const ids = [...Array.from({ length: 150 }, (_, n) => 101 + n), ' 0101 ', '8888'];
  const { body } = await post('warm-up').send({ ids }).expect(200);
  expect(body).toEqual({ loaded: 150, fresh: 0, absent: 1, skipped: 0, failed: 0 });
  expect(detailOf(await read(250))).toBe('local');
  expect(await app.redis.client.keys('*8888*')).toEqual([]);
});

it.each([
  [{ ids: ['abc'] }, 'ids[0]'],
  [{ ids: [1, 1.5] }, 'ids[1]'],
  [{ ids: [null] }, 'ids[0]'],
  [{ ids: [2 ** 53 + 2] }, 'ids[0]'],
  [{ ids: '1,2' }, 'ids'],
  [{ ids: Array(1001).fill(1) }, 'ids'],
  [{ id: [1] }, 'id'],
  [[1, 2], 'body'],
])('refuses bad warm-up body %#, and names the field', async (body, field) => {
  const { errors } = expectProblem(await post('warm-up').send(body), 400, 'invalid-request');
  expect(errors).toEqual([{ field, message: expect.stringMatching(/^(must be|is not a known)/) }]);
});

it('refuses a bad limit or id, and takes no missing id for "all"', async () => {
  expectProblem(await get('hot-keys?limit=101'), 400, 'invalid-request');
  expectProblem(await post('invalidate/abc'), 400, 'invalid-request');
  expect([400, 404]).toContain((await post('invalidate/')).status);
});

it('invalidates one product, and leaves the others cached', async () => {
  await Promise.all([read(3), read(4)]);
  await Promise.all([rename(3, 'By hand'), rename(4, 'By hand')]);
  await post('invalidate/003').expect(204);
  expect((await read(3)).body.name).toBe('By hand');
  expect((await read(4)).body.name).not.toBe('By hand');
});

it('invalidates everything', async () => {
  await read(5);
  await rename(5, 'By hand');
  await post('invalidate-all').expect(202);
  await eventually(async () => expect((await read(5)).body.name).toBe('By hand'));
});

it.each([
  ['invalidate/20', 20, 204],
  ['invalidate-all', 21, 202],
])('shows a change by hand in pages and lookups by SKU after %s', async (path, id, status) => {
  const label = `by-hand-${id}`;
  const listed = () =>
    Promise.all(
      [`category=${label}`, `sku=${label}`].map(async (query) => {
        const { body } = await app.reader.get(`/products?${query}`).expect(200);
        return body.items.map((item) => Number(item.id));
      }),
    );
  await outboxDrained(app.database);
  await listed();
  const sql = 'UPDATE products SET category = ?, sku = ? WHERE id = ?';
  await app.database.query(sql, [label, label, id]);
  await post(path).expect(status);
  await eventually(async () => expect(await listed()).toEqual([[id], [id]]));
});

it('rebuilds the filter, which finds a row that plain SQL put below the highest id', async () => {
  const rebuild = () => eventually(async () => (await post('rebuild-filter').expect(200)).body);
  await app.database.query('DELETE FROM products WHERE id = 50');
  expect(await rebuild()).toEqual({ keys: 299 });
  await app.database.query(`INSERT INTO products (id, sku, name, price) VALUES (50, 'A', 'B', 1)`);
  expect(detailOf(await read(50))).toBe('bloom');
  expect(await rebuild()).toEqual({ keys: 300 });
  await read(50).expect(200);
});

it('describes every route in OpenAPI', async () => {
  const { paths } = (await app.reader.get('/docs-json')).body;
  expect(paths['/admin/hot-keys'].get.security).toEqual([{ bearer: [] }]);
  for (const path of POSTS) {
    expect(paths[`/admin/${path.replace('1', '{id}')}`].post.responses).toHaveProperty('503');
  }
});

it('with Redis down, still lists and invalidates, and says why it cannot store', async () => {
  await app.redis.kill();
  await waitFor(() => app.nest.get(RedisConnection).state !== 'up');
  await read(6);
  await eventually(async () => {
    const { body } = await get('hot-keys');
    expect(body.scope).toBe('instance');
    expect(body.keys.map(({ key }) => key)).toContain('6');
  });
  await rename(6, 'By hand');
  await post('invalidate/6').expect(204);
  expect((await read(6)).body.name).toBe('By hand');
  expectProblem(await post('warm-up'), 503, 'cache-untrusted');
  expectProblem(await post('rebuild-filter'), 503, 'cache-untrusted');
});
