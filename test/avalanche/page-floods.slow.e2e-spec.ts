import { CacheRegistry } from '../../src/lib/index.js';
import { detailOf, startApp, type TestApp } from '../support/app.js';
import { eventually, latch, QueryLog, waitFor } from '../support/index.js';
import { idsOf, idsSourceOf } from '../support/pages.js';

const PER_SECOND = 5;
let app: TestApp;

const list = (query) => app.reader.get(`/products?${query}`);
const flood = (count, queryOf) =>
  Promise.all(Array.from({ length: count }, (_, n) => list(queryOf(n))));
const pageKeys = () => app.redis.client.keys('*{*page:*');

beforeAll(async () => {
  app = await startApp({ products: 200, env: { NEW_PAGES_PER_SECOND: String(PER_SECOND) } });
  await waitFor(async () => detailOf(await app.reader.get(`/products/${Date.now()}`)) === 'bloom');
  await waitFor(async () => detailOf(await list('category=bags')) === 'local');
});

it.each([
  ['unknown categories', (n) => `category=nothing-${n}&sort=price`],
  ['cursors past the end', (n) => `after=${200 + n}`],
])('answers %s with empty pages, no query and no entry', async (_, queryOf) => {
  const keys = await pageKeys();
  const log = await QueryLog.start(app.database);

  for (const { status, body } of await flood(100, queryOf)) {
    expect([status, body]).toEqual([200, { items: [], next: null }]);
  }

  expect(await log.queries('list', 'load')).toEqual([]);
  expect((await pageKeys()).toSorted()).toEqual(keys.toSorted());
});

it('shows a category, and an id, that it had ruled out', async () => {
  const queries = ['category=brand-new', 'after=200'];
  for (const query of queries) expect(idsOf(await list(query))).toEqual([]);
  const { id } = await app.create({ category: 'Brand-New' });
  for (const query of queries) expect(idsOf(await list(query))).toEqual([id]);
});

it('paces made-up cursors, while known pages, first pages and products are still loaded', async () => {
  const known = 'category=home&after=11&limit=100';
  await waitFor(async () => idsSourceOf(await list(known)) === 'local');
  const { id } = await app.create({ category: 'home' });
  const log = await QueryLog.start(app.database);
  const began = performance.now();

  const flooding = flood(100, (n) => `sort=price&limit=1&after=${n}.01_1`);
  const [reloaded, first] = await Promise.all([
    list(known).expect(200),
    list('category=garden').expect(200),
    app.reader.get('/products/199').expect(200),
  ]);
  const refused = (await flooding).filter(({ status }) => status !== 200);

  const allowed = PER_SECOND * (1 + (performance.now() - began) / 1000) + 1;
  const loads = (await log.queries()).filter(({ sql }) => sql.includes('price >'));
  expect(loads.length).toBeLessThanOrEqual(allowed);
  expect(refused.length).toBeGreaterThanOrEqual(100 - loads.length);
  expect(refused.map(({ body }) => body.type)).toContain('urn:breakwater:problem:origin-busy');
  expect(idsOf(reloaded)).toContain(id);
  expect(idsOf(first)).toHaveLength(20);
  expect(idsSourceOf(await list('category=bags'))).toBe('local');
});

it('keeps local copies of the products of a later page only once it is asked for again', async () => {
  const products = app.nest.get(CacheRegistry).get('product');
  const query = 'category=outdoors&after=100';
  const [id] = idsOf(
    await waitFor(async () => {
      const response = await list(query);
      return response.status === 200 && response;
    }),
  );
  expect(products.peekAll([id])).toBeUndefined();
  await list(query).expect(200);
  expect(products.peekAll([id])).toHaveLength(1);
});

it('keeps unusual spellings of a category apart from the first pages', async () => {
  await eventually(() => list('category=b%C3%A4gs').expect(200));
  expect(await app.redis.client.keys('*{later-page:*bägs*')).toHaveLength(1);
});

it('lets many ordinary pages load their products at once', async () => {
  const cold = await startApp({ database: app.database });
  const products = cold.nest.get(CacheRegistry).get('product');
  const getMany = products.getMany.bind(products);
  const { open, opened } = latch();
  const reads = jest
    .spyOn(products, 'getMany')
    .mockImplementation((...args) => opened.then(() => getMany(...args)));

  const pages = Array.from({ length: 8 }, async (_, n) =>
    cold.reader.get(`/products?after=${n * 20}`),
  );
  await waitFor(() => reads.mock.calls.length === 8).finally(open);

  await Promise.all(pages);
  expect(reads.mock.calls.map(([ids]) => ids.length)).toEqual(Array(8).fill(20));
});
