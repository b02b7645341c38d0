import {
  cacheEverywhere,
  dropLocalCopies,
  expectWriteShown,
  healthy,
  outboxDrained,
  productKey,
  redisOf,
} from '../support/freshness.js';
import { whileFull } from '../support/host-app.js';
import { eventually, startStack, tally, waitFor } from '../support/index.js';

const MISSING_ID = 999_999;
const FILTER_SCAN = /SELECT[^;]* id FROM products [^;]*WHERE id > 0 /;

describe('a Redis that loses things', () => {
  let stack, redis, a, b;
  let created = 0;

  const create = async (name) => {
    const product = { sku: `NEW-${++created}`, name, price: '1.00' };
    const reply = await a.http.send('POST', '/products', product);
    expect(reply.status).toBe(201);
    return reply.json().id;
  };
  const filterInUse = async () => {
    for (const instance of [a, b]) {
      await waitFor(async () => (await instance.read(MISSING_ID + ++created)).detail === 'bloom');
    }
  };
  /** With a filter in use, and no cached copy to hide what it says. */
  const expectFilterPasses = async (id) => {
    await outboxDrained(stack.database);
    await filterInUse();
    await eventually(async () => {
      await redis.del(productKey('entry', id));
      await dropLocalCopies(redis, id);
      expect((await b.read(id)).detail).toBe('origin');
    });
    expect((await b.read(id)).status).toBe(200);
  };

  beforeAll(async () => {
    // A warm-up would load the products whose own reads are to ask the filter.
    stack = await startStack({
      instances: 2,
      proxied: true,
      env: { DISABLED_DEFENCES: 'hotKeys' },
    });
    redis = redisOf(stack);
    [a, b] = stack.instances;
  });
  beforeEach(async () => {
    await healthy(stack);
    await filterInUse();
  });

  it('brings back neither an old value nor an old filter from a snapshot', async () => {
    await cacheEverywhere(stack, redis, 1);
    await redis.save();
    await a.patch(1, { name: 'New' });
    const id = await create('After the snapshot');
    await outboxDrained(stack.database);

    await stack.redis.restart();
    expect(await redis.exists(productKey('entry', 1))).toBe(1);
    await healthy(stack);

    await expectWriteShown([b, a], 1, 'New');
    await expectFilterPasses(id);
  });

  it.each([
    ['is flushed', () => redis.flushall()],
    ['loses its scripts', () => redis.script('FLUSH')],
    ['evicts the filter', () => redis.del('breakwater:v3:filter:{product}:live')],
    [
      'holds garbage under every key',
      async () => {
        for (const key of await redis.keys('*')) await redis.set(key, Buffer.from([0xff, 0, 1]));
      },
    ],
  ])('hides no product and keeps no old value when Redis %s', async (name, breakRedis) => {
    const id = 10 + (created++ % 40);
    await cacheEverywhere(stack, redis, id);
    await breakRedis();

    expect((await b.read(id + 40)).status).toBe(200);
    expect((await a.patch(id, { name })).status).toBe(200);
    const newId = await create(name);
    expect((await a.read(newId)).status).toBe(200);
    await Promise.all([expectWriteShown([a, b], id, name), expectWriteShown([b], newId, name)]);
  });

  it('takes writes, and finds a new product then and afterwards, while Redis is full', async () => {
    await cacheEverywhere(stack, redis, 2);
    let id;
    await whileFull({ client: redis }, async () => {
      expect((await a.patch(2, { name: 'New' })).status).toBe(200);
      id = await create('New');
      await Promise.all([expectWriteShown([b], 2, 'New'), expectWriteShown([b], id, 'New')]);
    });
    await expectFilterPasses(id);
  });

  it('finds a product that was created while its writer could not reach Redis', async () => {
    a.proxies.redis.cut();
    const id = await create('New').finally(() => a.proxies.redis.restore());

    await expectWriteShown([b], id, 'New');
    await expectFilterPasses(id);
  });

  it('finds a product that was created while the filter was being rebuilt', async () => {
    const scans = [a, b].map(({ proxies }) =>
      proxies.mysql.holdReply(FILTER_SCAN, { every: true }),
    );
    await redis.del('breakwater:v3:filter:{product}:live');
    await Promise.any(scans.map((scan) => scan.reached));
    const id = await create('New');
    for (const scan of scans) scan.release();

    await expectFilterPasses(id);
  });

  it('finds a row that plain SQL inserted, with no binlog and no rebuild', async () => {
    const insert = "INSERT INTO products (sku, name, price) VALUES ('BY-HAND', 'By hand', 1)";
    const { insertId } = await stack.database.query(insert);

    await eventually(async () => expect((await b.read(insertId)).status).toBe(200));
  });

  it('sells exactly 100 items to 300 buyers while Redis dies', async () => {
    await a.patch(3, { stock: 100 });
    const buy = async (buyer) => {
      const headers = { 'idempotency-key': `buyer-${buyer}` };
      const { http } = stack.instance(buyer);
      const reply = await http.send('POST', '/products/3/deductions', { quantity: 1 }, headers);
      return reply.status === 503 ? buy(buyer) : reply.status;
    };
    const purchases = Array.from({ length: 300 }, (_, buyer) => buy(buyer));
    await Promise.race(purchases);
    await stack.redis.kill();

    expect(tally(await Promise.all(purchases))).toEqual({ 201: 100, 409: 200 });
    const rows = await stack.database.query('SELECT stock FROM products WHERE id = 3');
    expect(rows).toEqual([{ stock: 0 }]);
    await eventually(async () => expect((await b.read(3)).json().stock).toBe(0));
  });
});
