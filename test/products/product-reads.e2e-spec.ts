import { detailOf, expectProblem, startApp, type TestApp } from '../support/app.js';
import { eventually, QueryLog, waitFor } from '../support/index.js';

let app: TestApp;
const apps = {};
beforeAll(async () => {
  apps.off = await startApp({ products: 120 });
  apps.on = await startApp({ products: 120, env: { FAST_PATH: 'on' } });
});
beforeEach(() => {
  app = apps.off;
});

const get = (path: string) => app.reader.get(path);
const idsOf = (items: { id: string }[]) => items.map(({ id }) => id);

describe.each(['off', 'on'])('GET /products/:id, with FAST_PATH=%s', (fastPath) => {
  beforeEach(() => {
    app = apps[fastPath];
  });

  it('answers from MySQL, then from the local cache, with the same headers and bytes', async () => {
    const first = await get('/products/1').expect(200);
    const second = await waitFor(async () => {
      const response = await get('/products/1');
      return detailOf(response) === 'local' ? response : undefined;
    });

    expect(detailOf(first)).toBe('origin');
    expect(first.body).toMatchObject({ id: '1', status: 'active', currency: 'USD', version: 1 });
    expect(second.text).toBe(first.text);
    expect(second.headers).toMatchObject({
      etag: first.headers.etag,
      'cache-control': 'no-cache',
      'content-type': 'application/json; charset=utf-8',
      'ratelimit-policy': '"read";q=1000000000;w=60',
    });
  });

  it('answers 404 with a Cache-Status for a missing id, up to the largest', async () => {
    for (const id of ['5000', '18446744073709551615']) {
      const response = await get(`/products/${id}`);
      expect(expectProblem(response, 404, 'product-not-found').detail).toContain(id);
      expect(detailOf(response)).toMatch(/^(bloom|origin)$/);
    }
  });

  it('refuses a malformed id without looking in either store', async () => {
    const log = await QueryLog.start(app.database);
    const monitor = await app.redis.client.monitor();
    const commands: string[] = [];
    monitor.on('monitor', (_time, args: string[]) => commands.push(args.join(' ')));
    const lookups = () => commands.filter((command) => /\{product:/.test(command));

    const tooLong = '9'.repeat(200);
    for (const id of ['0', '-1', '1.5', '1e3', 'abc', '٧', '18446744073709551616', tooLong]) {
      const response = await get(`/products/${encodeURIComponent(id)}`);
      expect(expectProblem(response, 400, 'invalid-request').errors[0].field).toBe('id');
    }
    // A real read shows that the two probes work, and that they have seen all that came before.
    await get('/products/119').expect(200);
    await waitFor(() => lookups().length > 0);
    monitor.disconnect();

    expect(lookups().filter((command) => !command.includes('{product:119}'))).toEqual([]);
    expect((await log.loads()).map(({ sql }) => /IN \((.*)\)/.exec(sql)?.[1])).toEqual(['119']);
  });

  it.each(['/products/007', '/products/7/', '/products/7?utm_source=mail', '/products/%207'])(
    'serves %s from the entry of product 7',
    async (path) => {
      const plain = await get('/products/7');
      expect((await get(path).expect(200)).text).toBe(plain.text);
      expect(await app.redis.client.keys('*{product:*7}*')).toEqual([
        expect.stringContaining('{product:7}'),
      ]);
    },
  );

  it('answers HEAD with the headers of GET', async () => {
    const { headers } = await get('/products/8');
    const head = await app.reader.head('/products/8').expect(200);
    expect(head.text).toBeUndefined();
    expect(head.headers).toMatchObject({
      etag: headers.etag,
      'content-length': headers['content-length'],
    });
  });

  it.each([
    ['ETAG', 304],
    ['W/ETAG', 304],
    ['"other", ETAG', 304],
    ['*', 304],
    ['"other", W/"another"', 200],
  ])('answers If-None-Match: %s with %i', async (template, status) => {
    for (const path of ['/products/9', '/products?ids=9,10']) {
      const { etag } = (await get(path)).headers;
      const response = await get(path).set('If-None-Match', template.replace('ETAG', etag));
      expect([response.status, response.headers.etag]).toEqual([status, etag]);
      expect(response.text === '').toBe(status === 304);
    }
  });

  it('finds an id that was read as missing and then created', async () => {
    const last = await app.create();
    const next = String(Number(last.id) + 1);
    await get(`/products/${next}`).expect(404);
    await get(`/products/${next}`).expect(404);

    expect((await app.create({ name: 'Awaited' })).id).toBe(next);

    expect((await get(`/products/${next}`).expect(200)).body.name).toBe('Awaited');
    const other = await startApp({ database: app.database, redis: app.redis });
    await eventually(() => other.reader.get(`/products/${next}`).expect(200));
  });
});

describe('GET /products?ids=', () => {
  it('keeps the order asked, and lists what is missing', async () => {
    const response = await get('/products?ids=30,9000,4,9001,25').expect(200);
    expect(idsOf(response.body.items)).toEqual(['30', '4', '25']);
    expect(response.body.missing).toEqual(['9000', '9001']);
    expect(response.body.items[1]).toEqual((await get('/products/4')).body);
    expect(response.headers['cache-control']).toBe('no-cache');
    expect(detailOf(response)).toBe('origin');
  });

  it.each(['ids=1, 2,2,', 'ids=1&ids=2', 'ids=01,+2&ids=1', 'ids=1%2C2&cachebust=5'])(
    'reads %s as products 1 and 2, once each',
    async (query) => {
      const { body } = await get(`/products?${query}`).expect(200);
      expect([idsOf(body.items), body.missing]).toEqual([['1', '2'], []]);
    },
  );

  it('answers an empty list of ids with no products', async () => {
    expect((await get('/products?ids=')).body).toEqual({ items: [], missing: [] });
  });

  it('takes 100 ids and refuses 101', async () => {
    const ids = Array.from({ length: 101 }, (_, index) => index + 1);
    expect((await get(`/products?ids=${ids.slice(1).join()}`)).body.items).toHaveLength(100);
    const refusal = expectProblem(await get(`/products?ids=${ids.join()}`), 400, 'invalid-request');
    expect(refusal.detail).toBe('ids must name at most 100 products.');
  });
});

describe('GET /products?after=&limit=', () => {
  it('walks the whole table once, and ends with a null next', async () => {
    const seen: string[] = [];
    for (let after = '0'; after !== null;) {
      const { body } = await get(`/products?after=${after}&limit=50`).expect(200);
      seen.push(...idsOf(body.items));
      after = body.next;
    }
    const rows = await app.database.query<{ id: number }>('SELECT id FROM products ORDER BY id');
    expect(seen).toEqual(rows.map(({ id }) => String(id)));
  });

  it.each(['', '?after=&limit='])('starts with 20 products for "%s"', async (query) => {
    const { body } = await get(`/products${query}`).expect(200);
    expect([body.items.length, body.items[0].id, body.next]).toEqual([20, '1', '20']);
  });
});

it.each([
  ['ids=1,abc', 'ids'],
  ['ids=1;2', 'ids'],
  ['ids=1&limit=5', 'ids'],
  ['limit=0', 'limit'],
  ['limit=101', 'limit'],
  ['limit=1&limit=2', 'limit'],
  ['after=-1', 'after'],
])('refuses ?%s and names %s', async (query, field) => {
  const { errors } = expectProblem(await get(`/products?${query}`), 400, 'invalid-request');
  expect(errors).toEqual([{ field, message: expect.any(String) }]);
});
