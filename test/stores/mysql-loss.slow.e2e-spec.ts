import { createConnection } from 'mysql2/promise';
import { cacheEverywhere, healthy, productKey, redisOf } from '../support/freshness.js';
import { eventually, startStack, waitFor } from '../support/index.js';

const POOL_SIZE = 10;

describe('a MySQL that goes away', () => {
  let stack, redis, instance;

  const connections = async () => {
    const all = await stack.database.query('SHOW FULL PROCESSLIST');
    const [{ own }] = await stack.database.query('SELECT CONNECTION_ID() AS own');
    return all.filter(({ db, Id }) => db === stack.database.name && Id !== own);
  };

  beforeAll(async () => {
    const env = { DATABASE_POOL_SIZE: String(POOL_SIZE), DISABLED_DEFENCES: 'hotKeys' };
    stack = await startStack({ privateMysql: true, proxied: true, env });
    redis = redisOf(stack);
    instance = stack.instance();
  });
  beforeEach(() => healthy(stack));

  it.each([
    { fault: 'frozen', id: 1, begin: (mysql) => mysql.freeze(), end: (mysql) => mysql.resume() },
    { fault: 'killed', id: 11, begin: (mysql) => mysql.kill(), end: (mysql) => mysql.start() },
  ])('serves known products marked, and 503 for others, while $fault', async (outage) => {
    const { id } = outage;
    await cacheEverywhere(stack, redis, id);
    const known = (await instance.read(id)).text;
    const lists = [`after=${id - 1}&limit=1`, `sku=${JSON.parse(known).sku}`];
    const readLists = () =>
      Promise.all(lists.map((query) => instance.http.get(`/products?${query}`)));
    await waitFor(async () => (await readLists()).every(({ detail }) => detail === 'local'));
    await outage.begin(stack.mysql);
    try {
      const marked = await waitFor(async () => {
        const reply = await instance.read(id);
        expect(reply.text).toBe(known);
        return reply.detail === 'stale' && reply;
      });
      expect(marked.headers['cache-status']).toMatch(/detail=stale; reason=origin-/);
      await eventually(async () => {
        for (const list of await readLists()) {
          expect([list.detail, list.json().items]).toEqual(['stale', [JSON.parse(known)]]);
        }
      });
      expect((await instance.http.get('/products?category=bags')).status).toBe(503);

      const unknown = await Promise.all([1, 2, 3, 4, 5].map((step) => instance.read(id + step)));
      for (const reply of unknown) {
        expect(reply.status).toBe(503);
        expect(reply.headers['retry-after']).toBe('1');
      }
      expect((await instance.http.get(`/products?ids=${id},${id + 1}`)).status).toBe(503);
      expect((await instance.patch(id, { name: 'New' })).status).toBe(503);
      expect((await instance.http.get('/health/ready')).json().status).toBe('degraded');
    } finally {
      await outage.end(stack.mysql);
    }

    expect(await redis.exists(productKey('absent', id + 1))).toBe(0);
    await cacheEverywhere(stack, redis, id + 1);
    await eventually(async () => expect((await instance.patch(id, { stock: 1 })).status).toBe(200));
    await waitFor(() => instance.proxies.mysql.connections <= POOL_SIZE + 2);
  });

  it('recovers when the server kills its idle connections', async () => {
    for (const { Id } of await connections()) {
      await stack.database.query('KILL ?', [Id]).catch(() => undefined);
    }

    await cacheEverywhere(stack, redis, 21);
    await eventually(async () => expect((await instance.patch(21, { stock: 1 })).status).toBe(200));
  });

  it('leaves no read running in the server when the table is locked', async () => {
    const locker = await createConnection(stack.database.url);
    await locker.query('LOCK TABLES products WRITE');
    try {
      expect((await instance.read(31)).status).toBe(503);
      await waitFor(async () => !(await connections()).some(({ Info }) => /IN \(31\)/.test(Info)));
    } finally {
      await locker.end();
    }
    await cacheEverywhere(stack, redis, 31);
  });

  it('is unready only with both stores down and nothing cached', async () => {
    const empty = await stack.addInstance();
    await cacheEverywhere({ instances: [instance] }, redis, 41);
    for (const { proxies } of [instance, empty]) {
      proxies.mysql.cut();
      proxies.redis.cut();
    }

    await waitFor(async () => (await empty.http.get('/health/ready')).status === 503);
    await waitFor(async () => (await instance.read(41)).detail === 'stale');
    expect((await instance.http.get('/health/ready')).status).toBe(200);
  });
});
