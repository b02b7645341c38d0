import { CacheRegistry, Gate } from '../../src/lib/index.js';
import { detailOf, draft, expectProblem, startApp, type TestApp } from '../support/app.js';
import { outboxDrained, productKey } from '../support/freshness.js';
import { eventually, QueryLog, waitFor } from '../support/index.js';
import { idsInMysql, idsOf, idsSourceOf, LISTS, queryOf, walk } from '../support/pages.js';

const STRONG = { 'Cache-Control': 'no-cache' };
let app: TestApp;
let other: TestApp;

const list = (query, on = app) => on.reader.get(`/products?${query}`);
const patch = (id, fields) => app.writer.patch(`/products/${id}`).send(fields).expect(200);

/** Until both instances answer from memory, and every write so far has reached them. */
async function warm(...queries) {
  await outboxDrained(app.database);
  for (const on of [app, other]) {
    for (const query of queries) {
      await list(query, on).set(STRONG).expect(200);
      await waitFor(async () => /^(local|absent)$/.test(detailOf(await list(query, on))));
    }
  }
}

beforeAll(async () => {
  // Warming a hot key would add loads that no request asked for.
  const env = { NEW_PAGES_PER_SECOND: '10000', DISABLED_DEFENCES: 'hotKeys' };
  app = await startApp({ products: 0, env });
  const row = (id, category, price, status = 'active') => [
    id,
    `P-${id}`,
    'P',
    category,
    price,
    status,
  ];
  const rows = Array.from({ length: 30 }, (_, n) =>
    row(n + 1, ['Café', 'tools', null][n % 3], `${(n * 7) % 4}.10`, n % 5 ? 'active' : 'archived'),
  );
  rows.push(row(31, 'CAFE ', '9999999999.99'), row(32, 'Straße', '1'), row(33, '🎁', '1'));
  rows.push(row('9007199254740993', 'tools', '1.10'), row('9007199254740994', 'tools', '1.10'));
  await app.database.query(
    'INSERT INTO products (id, sku, name, category, price, status) VALUES ?',
    [rows],
  );
  await app.writer.post('/admin/invalidate-all').expect(202);
  await eventually(() => app.reader.get('/products/1').set(STRONG).expect(200));
  other = await startApp({ database: app.database, redis: app.redis, env });
});

it('shows a new name on a warm page, also when the product has been read again by itself', async () => {
  const query = 'category=tools&limit=2';
  await warm(query);
  const before = await list(query);
  const [{ id }] = before.body.items;

  await patch(id, { name: 'Renamed' });
  await waitFor(async () => detailOf(await app.reader.get(`/products/${id}`)) === 'local');
  const after = await list(query).set('If-None-Match', before.headers.etag).expect(200);

  expect(after.body.items[0]).toMatchObject({ id, name: 'Renamed' });
});

describe('what a list holds', () => {
  it.each(['id', 'price', '-price'])('agrees with MySQL for every filter, by %s', async (sort) => {
    for (const category of [undefined, 'cafe', 'tools']) {
      for (const status of [undefined, 'active', 'archived']) {
        const query = `category=${category ?? ''}&status=${status ?? ''}&sort=${sort}&limit=4`;
        const expected = await idsInMysql(app.database, { category, status, sort });
        expect(expected.length).toBeGreaterThan(1);
        expect({ query, ids: await walk(app, query) }).toEqual({ query, ids: expected });
      }
    }
  });

  it.each(['CAFÉ', ' café ', 'strase', 'STRAßE', 'strasse', '🍵', 'toolß', "x' OR 1 -- }"])(
    'matches the category "%s" as MySQL does',
    async (category) => {
      const expected = await idsInMysql(app.database, { category: category.trim() });
      expect(await walk(app, `category=${encodeURIComponent(category)}`)).toEqual(expected);
    },
  );

  it('gives each product as it is served alone', async () => {
    const { body } = await list('category=tools&limit=1').expect(200);
    expect(body).toEqual({ items: [(await app.reader.get('/products/2')).body], next: '2' });
  });

  it('reads sloppy parameters from the entry of the clean ones', async () => {
    await warm('category=tools&status=active&sort=price');
    const clean = await list('category=tools&status=active&sort=price');
    const sloppy = await list(
      'Sort=+PRICE&q=&utm=1&status=Active+&CATEGORY[]=Tools&limit=020&after=',
    );
    expect([sloppy.text, idsSourceOf(sloppy)]).toEqual([clean.text, 'local']);
  });

  it.each([
    ['ids=2,1&sort=name', ['2', '1']],
    ['status=all&limit=2', ['1', '2']],
    ['sku=P-1&status=archived', ['1']],
    ['sku=P-1&status=active', []],
  ])('answers ?%s', async (query, ids) => {
    expect(idsOf(await list(query).expect(200))).toEqual(ids);
  });

  it('copes with rows that only plain SQL can make, and with plain SQL that nothing records', async () => {
    const odd = await startApp({ products: 3, env: { DISABLED_DEFENCES: 'hotKeys' } });
    await odd.database.query(
      "UPDATE IGNORE products SET id = IF(id = 1, 0, id), status = IF(id = 2, 'sold', status)",
    );
    expect(await walk(odd, 'limit=5')).toEqual(['2', '3']);
    expect(await walk(odd, 'sort=price')).toEqual(['2', '3']);

    await odd.database.query('UPDATE products SET price = 1 WHERE id = 3');
    odd.nest.get(CacheRegistry).get('product').forget(['3']);
    await odd.redis.client.del(productKey('entry', 3));
    const pass = jest.spyOn(odd.nest.get(Gate), 'pass');
    const strongReads = () => pass.mock.calls.filter(([lane]) => lane === 'catchUp').length;
    await waitFor(async () => (await list('sort=price', odd).expect(200)) && strongReads() > 0);
    for (let read = 0; read < 5; read++) await list('sort=price', odd).expect(200);
    expect(strongReads()).toBe(1);
  });

  it('goes on from a cursor whose product has gone', async () => {
    const [first, second] = [
      await app.create({ category: 'brief', price: 1 }),
      await app.create({ category: 'brief', price: 2 }),
    ];
    const { next } = (await list('category=brief&sort=price&limit=1')).body;
    await app.writer.delete(`/products/${first.id}`).expect(204);
    expect(idsOf(await list(`category=brief&sort=price&limit=1&after=${next}`))).toEqual([
      second.id,
    ]);
  });

  it.each([
    ['q=kettle', 'q', 'sku, category or ids'],
    ['search=kettle', 'search', 'sku, category or ids'],
    ['page=2', 'page', 'as after'],
    ['OFFSET=0', 'offset', 'as after'],
    ['cursor=20', 'cursor', 'as after'],
    ['next=20', 'next', 'as after'],
    ['pageToken=20', 'pagetoken', 'as after'],
    ['sort=name', 'sort', 'id, price, -price'],
    ['status=sold', 'status', 'active, archived'],
    ['category=a&Category=b', 'category', 'once'],
    [`category=${'x'.repeat(101)}`, 'category', '100'],
    ['sort=price&after=7', 'after', 'sorted by price'],
    ['after=1.10_7', 'after', 'whole number'],
    ['sku=', 'sku', '1 to 64'],
    ['sku=A&category=b', 'sku', 'category'],
    ['ids=1&status=active', 'ids', 'status'],
  ])('refuses ?%s, and says what to use', async (query, field, advice) => {
    const { errors } = expectProblem(await list(query), 400, 'invalid-request');
    expect(errors).toEqual([{ field, message: expect.stringContaining(advice) }]);
  });
});

describe('a warm page', () => {
  const PAGES = ['category=tools', 'category=tools&sort=price&after=0.10_1&limit=3', 'sku=p-2'];

  it('costs MySQL no query, even for a strong read, and answers 304', async () => {
    await warm(...PAGES);
    const log = await QueryLog.start(app.database);
    for (const query of PAGES) {
      const { etag } = (await list(query).expect(200)).headers;
      await list(query, other).set(STRONG).set('If-None-Match', etag).expect(304);
    }
    expect(await log.queries('list', 'load')).toEqual([]);
  });

  it('costs a strong read one heartbeat, for its ids and its products together', async () => {
    await warm(PAGES[0]);
    const pass = jest.spyOn(app.nest.get(Gate), 'pass');
    await list(PAGES[0]).set(STRONG).expect(200);
    expect(pass.mock.calls.filter(([lane]) => lane === 'catchUp')).toHaveLength(1);
    pass.mockRestore();
  });

  it.each([
    ['a sale', () => app.writer.post('/products/2/deductions').send({ quantity: 1 }).expect(201)],
    [
      'a basket and its cancel',
      async () => {
        const sold = await app.writer.post('/deductions').send([{ productId: 2, quantity: 1 }]);
        await app.writer.delete(sold.headers.location).expect(204);
      },
    ],
    ['a new name', () => patch(2, { name: 'Renamed' })],
    ['a new product in another category', () => app.create({ category: 'elsewhere' })],
    ['a new price in another category', () => patch(4, { price: '3.33' })],
  ])('keeps its ids after %s', async (_, write) => {
    await patch(2, { stock: 5 });
    await warm(...PAGES);
    await write();
    const expectKept = async () => {
      for (const on of [app, other]) {
        for (const query of PAGES)
          expect(idsSourceOf(await list(query, on).set(STRONG))).toBe('local');
      }
    };
    await expectKept();
    await outboxDrained(app.database);
    await expectKept();
    expect((await list('sku=P-2', other)).body.items).toEqual([
      (await app.reader.get('/products/2')).body,
    ]);
  });

  it('keeps the ids of the whole table after a change to a product with no category', async () => {
    await warm('sort=price');
    await patch(3, { name: 'Renamed' });
    expect(idsSourceOf(await list('sort=price'))).toBe('local');
  });

  it('keeps its order by id after a new price', async () => {
    await warm('category=tools');
    await patch(5, { price: '4.44' });
    expect(idsSourceOf(await list('category=tools'))).toBe('local');
  });
});

describe('a write', () => {
  it('shows in every list that it touches: at once to the writer and to a strong read, and soon to all', async () => {
    let product;
    await app.create({ category: 'right', price: 5 });
    const writes = {
      create: async () => (product = await app.create({ category: 'left', price: 9 })),
      move: () => patch(product.id, { category: 'Right' }),
      reprice: () => patch(product.id, { price: 2 }),
      archive: () => patch(product.id, { status: 'archived' }),
      bulk: () =>
        app.writer
          .post('/products/bulk')
          .send([{ ...product, category: 'left', version: undefined }])
          .expect(200),
      bulkPatch: () =>
        app.writer
          .patch('/products/bulk')
          .send([{ sku: product.sku, category: 'right' }])
          .expect(200),
      delete: () => app.writer.delete(`/products/${product.id}`).expect(204),
    };
    const third = await startApp({ database: app.database, redis: app.redis });
    for (const [name, write] of Object.entries(writes)) {
      for (const on of [app, other, third]) {
        for (const filter of LISTS) await list(queryOf(filter), on).expect(200);
      }
      await write();
      const expectShown = async (on, headers = {}) => {
        for (const filter of LISTS) {
          const ids = idsOf(await list(queryOf(filter), on).set(headers));
          expect({ name, filter, ids }).toEqual({
            name,
            filter,
            ids: await idsInMysql(app.database, filter),
          });
        }
      };
      await expectShown(app);
      await expectShown(other, STRONG);
      await eventually(() => expectShown(third));
    }
  });

  it('is never shown on a page that contradicts the product', async () => {
    const products = [];
    for (const price of [1, 2, 3]) products.push(await app.create({ category: 'trio', price }));
    const query = 'category=trio&status=active&sort=price&limit=2';
    await warm(query);
    await patch(products[0].id, { status: 'archived' });
    // The other instance hears of the product from Redis, long before it hears of the page.
    const page = await waitFor(async () => {
      const response = await list(query, other);
      return response.body.items[0].version !== 1 || idsOf(response)[0] !== products[0].id
        ? response
        : undefined;
    });
    expect(idsOf(page)).not.toContain(products[0].id);
  });
});

// Nothing records this plain SQL, so the page and its products disagree for as long as a test needs.
describe.each(['newer', 'older'])('a page whose products are %s than its ids', (age) => {
  const LISTED = [{}, {}, {}, {}, {}];
  const SHELVES = [0, 1, 2, 3, 4, 5];
  let shop: TestApp;
  let shelvesUsed = 0;

  /** A shelf is a category of five active products at 10 to 50, but for `changes`. */
  const idsOn = (shelf) => LISTED.map((_, at) => shelf * 5 + at + 1);
  function store(shelf, changes) {
    const rows = idsOn(shelf).map((id, at) => {
      const { price = 10 * (at + 1), category = `c${shelf}`, status = 'active' } = changes[at];
      return [id, `S-${id}`, 'S', price, category, status];
    });
    const sql = 'REPLACE INTO products (id, sku, name, price, category, status) VALUES ?';
    return shop.database.query(sql, [rows]);
  }

  beforeAll(async () => {
    const env = { DISABLED_DEFENCES: 'hotKeys,bloomFilter', AUDIT_PER_SECOND: '0' };
    shop = await startApp({ products: 0, env });
    for (const shelf of SHELVES) await store(shelf, LISTED);
  });

  /** The prices on each page of a shelf, whose products' own entries hold the changes in `shown`. */
  async function disagree(query, shown) {
    const shelf = shelvesUsed++;
    const pages = async () => {
      const all = [];
      for (let after = ''; after !== null; after = all.at(-1).body.next) {
        all.push(await list(`category=c${shelf}&${query}&after=${after}`, shop).expect(200));
      }
      return all;
    };
    if (age === 'older') {
      await store(shelf, shown);
      await waitFor(
        async () => detailOf(await list(`ids=${idsOn(shelf).join()}`, shop)) === 'local',
      );
      await store(shelf, LISTED);
    } else {
      await waitFor(async () => (await pages()).every((page) => idsSourceOf(page) === 'local'));
      await store(shelf, shown);
      // A new name outdates the product's entry, and no list.
      const names = idsOn(shelf).map((id) => ({ sku: `S-${id}`, name: 'Renamed' }));
      await shop.writer.patch('/products/bulk').send(names).expect(200);
    }
    return (await pages()).map(({ body }) => body.items.map(({ price }) => Number(price)));
  }
  const priced = (...prices) => prices.map((price) => ({ price }));

  it.each([
    ['sort=price', priced(25, 20, 5, 100, 9), [[5, 9, 20, 25, 100]]],
    ['sort=-price', priced(25, 20, 5, 100, 9), [[100, 25, 20, 9, 5]]],
    ['sort=price&limit=3', priced(45, 20, 5, 60, 15), [[5, 20], [60]]],
    ['sort=-price&limit=3', priced(45, 2, 30, 60, 15), [[60, 30], [2]]],
    ['sort=id', priced(25, 20, 5, 100, 9), [[25, 20, 5, 100, 9]]],
    ['status=active', [{}, { status: 'archived' }, { category: 'other' }, {}, {}], [[10, 40, 50]]],
  ])('shows only what is in order, and belongs there, with %s', async (query, shown, expected) => {
    expect(await disagree(query, shown)).toEqual(expected);
  });
});

it('keeps pages in order while another instance changes prices in bulk', async () => {
  const drafts = Array.from({ length: 40 }, () => draft({ category: 'sale' }));
  await app.writer.post('/products/bulk').send(drafts).expect(200);
  let isRepricing = true;
  const reprice = async () => {
    for (let round = 1; round <= 15; round++) {
      const prices = drafts.map(({ sku }, at) => ({ sku, price: (at * round) % 7 }));
      await app.writer.patch('/products/bulk').send(prices).expect(200);
    }
  };
  const read = async () => {
    while (isRepricing) {
      const { items } = (await list('category=sale&sort=price', other).expect(200)).body;
      expect(items).toEqual(
        items.toSorted((a, b) => a.price - b.price || Number(BigInt(a.id) - BigInt(b.id))),
      );
    }
  };
  await Promise.all([reprice().finally(() => (isRepricing = false)), read(), read()]);
});

describe('a lookup by SKU', () => {
  it('follows the SKU as it is created, given to another product, and deleted', async () => {
    const expectOwner = async (product) => {
      for (const [on, headers] of [
        [app, {}],
        [other, STRONG],
      ]) {
        for (const sku of ['Mug-7', ' mug-7', 'MÜG-7']) {
          const { body } = await list(`sku=${encodeURIComponent(sku)}`, on)
            .set(headers)
            .expect(200);
          expect([body.items.map(({ id }) => id), body.next]).toEqual([
            product ? [product.id] : [],
            null,
          ]);
        }
      }
    };
    await expectOwner(undefined);
    const first = await app.create({ sku: 'MUG-7' });
    await expectOwner(first);
    await patch(first.id, { sku: 'MUG-8' });
    await expectOwner(undefined);
    const second = await app.create({ sku: 'mug-7' });
    await expectOwner(second);
    await app.writer.delete(`/products/${second.id}`).expect(204);
    await expectOwner(undefined);
  });
});
