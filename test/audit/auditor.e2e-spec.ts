import { Logger } from '@nestjs/common';
import { decodeEntry, encodeEntry } from '../../src/lib/core/copies/entry-format.js';
import { Auditor, CacheRegistry, etagOf, RedisConnection } from '../../src/lib/index.js';
import { AuditSample } from '../../src/lib/audit/audit-sample.js';
import { ProductsRepository } from '../../src/service/products/products.repository.js';
import { detailOf, startApp } from '../support/app.js';
import { closedLoop, eventually, mostInAnySecond, QueryLog, waitFor } from '../support/index.js';

const PER_SECOND = 20;
const BOUND_MS = 1000;
const env = {
  AUDIT_PER_SECOND: String(PER_SECOND),
  STALENESS_BOUND_MS: String(BOUND_MS),
  SECOND_DELETE_DELAY_MS: '0',
  REDIS_TIMEOUT_MS: '10000',
  CACHE_LOCAL_TTL_MS: '300000',
  DISABLED_DEFENCES: 'hotKeys',
};
const entryKey = (id) => `breakwater:v3:entry:{product:${id}}`;

let apps, app, warnings;
const cacheOf = ({ nest }) => nest.get(CacheRegistry).get('product');
const total = (count) => apps.reduce((sum, { nest }) => sum + nest.get(Auditor).stats()[count], 0);
const read = (id, from = app) => from.reader.get(`/products/${id}`);
const rename = (id, name) =>
  app.database.query('UPDATE products SET name = ? WHERE id = ?', [name, id]);
const reported = (id) => warnings.mock.calls.some(([line]) => line.includes(`"${id}"`));

/** Leaves the products in Redis, and in no process. */
async function storeInRedis(ids) {
  await eventually(async () => {
    await cacheOf(app).hotKeys.warm(ids);
    expect(await app.redis.client.exists(ids.map(entryKey))).toBe(ids.length);
  });
  cacheOf(app).forget(ids);
}

beforeAll(async () => {
  warnings = jest.spyOn(Logger.prototype, 'warn');
  app = await startApp({ products: 400, env });
  apps = [app, await startApp({ env, database: app.database, redis: app.redis })];
});

it('reports nothing during a storm of writes through the service', async () => {
  const send = (n) => {
    const [id, from] = [1 + (n % 7), apps[n % 2]];
    return n % 5 ? read(id, from) : from.writer.patch(`/products/${id}`).send({ name: `v${n}` });
  };
  await waitFor(
    async () => {
      const samples = await closedLoop({ send, concurrency: 8, durationMs: 2.5 * BOUND_MS });
      return samples.some(({ status }) => status === 200) && total('checked') >= 20;
    },
    { timeoutMs: 60_000 },
  );
  expect(total('violations')).toBe(0);
});

it('reports nothing when a write slips in between the copy and the row, at every look', async () => {
  const products = app.nest.get(ProductsRepository);
  const load = products.findByIds.bind(products);
  const suspected = () => app.nest.get(Auditor).stats().suspected;
  const before = suspected();
  // A load of the product while the test is not reading it is the auditor's.
  let reading = 0;
  const readIt = () => (reading++, read(9).then(() => reading--));
  const racing = jest.spyOn(products, 'findByIds').mockImplementation(async (ids) => {
    if (reading === 0 && ids.includes('9')) {
      await app.writer.patch('/products/9').send({ name: `At ${performance.now()}` });
      await readIt();
    }
    return load(ids);
  });
  await waitFor(
    async () => {
      await readIt();
      return suspected() >= before + 3 || total('violations') > 0;
    },
    { intervalMs: 100 },
  ).finally(() => racing.mockRestore());
  expect(total('violations')).toBe(0);
});

it('picks a written key first, once, when a copy of it may have come back', async () => {
  const sample = new AuditSample(cacheOf(app), app.nest.get(RedisConnection));
  sample.noteWritten(['77', 'malformed'], 1000);
  expect(await sample.next(999)).not.toContain('77');
  const picked = await sample.next(1000);
  expect(picked[0]).toBe('77');
  expect(picked).not.toContain('malformed');
  expect(await sample.next(1001)).not.toContain('77');
});

it('keeps the fleet to its rate, counts no read, and leaves the local order alone', async () => {
  await cacheOf(app).getMany(['11', '12', '13']);
  const cache = cacheOf(app);
  const [order, { reads }] = [cache.local.keys(), cache.stats()];
  const log = await QueryLog.start(app.database);
  await waitFor(async () => (await log.loads()).length > 1.5 * PER_SECOND, { intervalMs: 200 });
  expect(mostInAnySecond(await log.loads())).toBeLessThanOrEqual(PER_SECOND + apps.length);
  // The second deletes of earlier tests may still take their keys away.
  const left = cache.local.keys();
  expect(left).toEqual(expect.arrayContaining(['11', '12', '13']));
  expect(left).toEqual(order.filter((key) => left.includes(key)));
  expect(cache.stats().reads).toEqual(reads);
});

it('reports and repairs a corrupted entry, and plain SQL behind every kind of copy', async () => {
  const { client } = app.redis;
  await storeInRedis(Array.from({ length: 300 }, (_, n) => String(101 + n)));

  const entry = decodeEntry(await client.get(entryKey(200)));
  const body = JSON.stringify({ ...JSON.parse(entry.content.body), price: '0.01' });
  const content = { kind: 'found', body, etag: etagOf(body) };
  await client.set(entryKey(200), encodeEntry({ ...entry, content }), 'KEEPTTL');

  await rename(300, 'Behind an entry');
  await app.database.query('DELETE FROM products WHERE id = 301');

  await eventually(async () => expect(detailOf(await read(20))).toBe('local'));
  await eventually(async () => expect(detailOf(await read(20, apps[1]))).toBe('local'));
  await client.del(entryKey(20));
  await rename(20, 'Behind a local copy');

  // Not through the service, or its log row could be what removes the marker.
  await app.database.query('DELETE FROM products WHERE id = 21');
  await eventually(async () => expect(detailOf(await read(21))).toBe('absent'));
  await app.database.query(
    `INSERT INTO products (id, sku, name, price) VALUES (21, 'A', 'Behind a marker', 1)`,
  );

  await waitFor(() => [200, 300, 301, 20, 21].every(reported), { timeoutMs: 60_000 });
  await eventually(async () => {
    for (const from of apps) {
      expect((await read(200, from)).text).toBe(entry.content.body);
      expect((await read(300, from)).body.name).toBe('Behind an entry');
      expect((await read(301, from)).status).toBe(404);
      expect((await read(20, from)).body.name).toBe('Behind a local copy');
      expect((await read(21, from)).body.name).toBe('Behind a marker');
    }
    expect(total('repaired')).toBe(total('violations'));
  });
  // Both instances may catch the same copy.
  expect(total('violations')).toBeGreaterThanOrEqual(5);
  expect(total('violations')).toBeLessThanOrEqual(10);
});
