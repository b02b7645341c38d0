import { detailOf, draft, startApp, type TestApp } from '../support/app.js';
import { eventually, freshDatabase, privateMysql, startStack } from '../support/index.js';

// As doubles, the first three are one number, and so are the last two.
const IDS = [
  '9007199254740992',
  '9007199254740993',
  '9007199254740994',
  '18446744073709551000',
  '18446744073709551001',
];

let app: TestApp;
beforeAll(async () => {
  const args = ['--default-time-zone=+09:00', '--character-set-server=latin1', '--sql-mode='];
  const database = await freshDatabase(await privateMysql({ args }));
  app = await startApp({ database, products: 0 });
  for (const id of IDS) {
    await database.query(
      "INSERT INTO products (id, sku, name, price) VALUES (?, ?, 'Teapot 🫖', 0.10)",
      [BigInt(id), `BIG-${id}`],
    );
  }
  await eventually(() => app.reader.get(`/products/${IDS.at(-1)}`).expect(200));
});

const minutesFromNow = (time: string) => Math.abs(Date.parse(time) - Date.now()) / 60_000;

it('gives the same bytes from MySQL, Redis and the local cache, in any time zone', async () => {
  const env = { DATABASE_URL: app.database.url, REDIS_URL: app.redis.url, TZ: 'America/Lima' };
  const elsewhere = (await startStack({ env, products: 0 })).instance();
  const id = IDS[1]!;

  const origin = await app.reader.get(`/products/${id}`).expect(200);
  const copies = [await elsewhere.read(id), await elsewhere.read(id)];
  const page = await elsewhere.http.get(`/products?after=${IDS[0]}&limit=1`);

  expect([detailOf(origin), ...copies.map(({ detail }) => detail)]).toEqual([
    'origin',
    'redis',
    'local',
  ]);
  expect(origin.body).toMatchObject({ id, name: 'Teapot 🫖', price: '0.10', images: [] });
  expect(minutesFromNow(origin.body.createdAt)).toBeLessThan(10);
  for (const copy of copies) {
    expect([copy.text, copy.headers.etag]).toEqual([origin.text, origin.headers.etag]);
  }
  expect(page.text).toBe(`{"items":[${origin.text}],"next":"${id}"}`);
});

it('tells neighbouring ids above 2^53 apart in a batch', async () => {
  const { body } = await app.reader.get(`/products?ids=${IDS.join()},18446744073709551002`);
  expect(body.items.map(({ sku }: { sku: string }) => sku)).toEqual(IDS.map((id) => `BIG-${id}`));
  expect(body.missing).toEqual(['18446744073709551002']);
});

it('writes only the row that a large id names, and stamps it in UTC', async () => {
  const [, second, third, , fifth] = IDS;
  const patched = await app.writer.patch(`/products/${second}`).send({ stock: 5 }).expect(200);
  await app.writer.post(`/products/${second}/deductions`).send({ quantity: 1 }).expect(201);
  await app.writer.delete(`/products/${third}`).expect(204);
  const items = [draft({ sku: `BIG-${fifth}`, stock: 9 })];
  await app.writer.post('/products/bulk').send(items).expect(200);

  expect(minutesFromNow(patched.body.updatedAt)).toBeLessThan(10);
  expect(await app.database.query('SELECT id, stock, version FROM products ORDER BY id')).toEqual([
    { id: IDS[0], stock: 0, version: 1 },
    { id: second, stock: 4, version: 3 },
    { id: IDS[3], stock: 0, version: 1 },
    { id: fifth, stock: 9, version: 2 },
  ]);
});

it('gives a product created above 2^63 its exact id', async () => {
  const { id } = await app.create();
  expect(BigInt(id)).toBeGreaterThan(BigInt(IDS.at(-1)!));
  expect((await app.reader.get(`/products/${id}`).expect(200)).body.id).toBe(id);
});
