import { blockLog } from '../support/blocked-log.js';
import { eventually, openLoop, startStack, waitFor } from '../support/index.js';

const PER_SECOND = 100;
const KEYS = 10;
const STRONG = { 'cache-control': 'no-cache' };

let stack;
const stats = async (index = 0) =>
  (await stack.instance(index).http.send('GET', '/admin/stats')).json();
const reportsInMysql = () =>
  stack.database.query('SELECT id FROM breakwater_instances WHERE report IS NOT NULL');

/** Reads ten products evenly on one instance, for as long as `work` takes. */
async function whileReading(instance, work) {
  const stop = new AbortController();
  const send = (n) => instance.read(1 + (n % KEYS));
  const load = openLoop({ send, perSecond: PER_SECOND, signal: stop.signal });
  try {
    await work();
  } finally {
    stop.abort();
    await load;
  }
}

beforeAll(async () => {
  stack = await startStack({ instances: 2, proxied: true });
});

describe('/admin/stats', () => {
  it("adds up the fleet's reads by layer, at the first asking", async () => {
    await eventually(async () => {
      const { text } = await stack.instance(1).http.get('/metrics');
      expect(text).toMatch(/filter_ready\S+ 1/);
    });
    const details = [];
    for (const [index, id] of [
      [0, 50],
      [0, 50],
      [1, 50],
      [1, 50],
      [1, 987654321],
    ]) {
      details.push((await stack.instance(index).read(id)).detail);
    }
    expect(details).toEqual(['origin', 'local', 'redis', 'local', 'bloom']);
    expect(await reportsInMysql()).toEqual([]);

    const { scope, instances, reads } = await stats();
    expect([scope, instances.length]).toEqual(['fleet', 2]);
    expect(reads.sinceStart).toMatchObject({
      count: 5,
      hitRate: 4 / 5,
      layers: {
        local: { count: 2, share: 2 / 5, hitRate: 2 / 5 },
        redis: { count: 1, share: 1 / 5, hitRate: 1 / 3 },
        bloom: { count: 1, share: 1 / 5, hitRate: 1 / 2 },
        origin: { count: 1, share: 1 / 5, hitRate: 1 },
      },
    });
  });

  it('stops writing reports when nobody watches', async () => {
    await stats();
    const reportsInRedis = async () =>
      (await stack.redis.call('HVALS', 'breakwater:v3:stats:{fleet}')).join().match(/perSecond/g);
    await eventually(async () => expect(await reportsInMysql()).toHaveLength(1));
    await waitFor(reportsInRedis);
    await eventually(async () => expect(await reportsInMysql()).toEqual([]));
    await eventually(async () => expect(await reportsInRedis()).toBeNull());
  });

  it("foretells MySQL's load without Redis, and shows the whole fleet when it comes", async () => {
    await whileReading(stack.instance(1), async () => {
      await waitFor(async () => (await stats()).reads.sinceStart.count > 2 * PER_SECOND);
      await eventually(async () => {
        const { database, reads } = await stats();
        expect(reads.perSecond.layers.local.share).toBe(1);
        expect(database.keysPerSecond).toBe(0);
        expect(database.withoutRedis.keysPerSecond).toBe(0);
      });

      // Only Redis has these for the second instance, so without Redis they would be loads.
      const path = `/products?ids=${Array.from({ length: 50 }, (_, n) => n + 51).join()}`;
      await stack.instance(0).http.get(path);
      await eventually(async () => expect((await stats()).database.keysPerSecond).toBe(0));
      await stack.instance(1).http.get(path);
      await eventually(async () => {
        const { database } = await stats();
        expect(database.withoutRedis.keysPerSecond).toBeGreaterThan(10);
        expect(database.keysPerSecond).toBe(0);
      });

      stack.redis.freeze();
      await eventually(async () => {
        const { scope, instances, database, concentration } = await stats();
        expect(scope).toBe('fleet');
        const cutOff = { trusted: true, redis: expect.not.stringMatching(/^up$/), mysql: 'up' };
        expect(instances).toMatchObject([cutOff, cutOff]);
        expect(database.keysPerSecond).toBe(0);
        expect(database.headroom).toBeCloseTo(1 - database.qps / 1000);
        expect(concentration.top10).toBeGreaterThan(0.95);
        const { id, name } = concentration.hottest[0];
        expect(name).toBe((await stack.instance(1).read(id)).json().name);
      });
    }).finally(() => stack.redis.resume());
  });

  it("adds up the fleet's strong reads", async () => {
    expect((await stats()).reads.sinceStart.strong).toBe(0);
    await Promise.all([1, 2].map((id) => stack.instance(1).read(id, STRONG)));
    await stack.instance(0).read(50, STRONG);
    await eventually(async () => expect((await stats()).reads.sinceStart.strong).toBe(3));
  });

  it('counts a pending write once, though every instance sees it, until it is in the log', async () => {
    const log = await blockLog(stack.database);
    await log.addWrite();
    for (const { http } of stack.instances) {
      await waitFor(async () => (await http.get('/metrics')).text.includes('pending_writes 1'));
    }
    // A report that is written from now on has the write.
    await stack.database.query('UPDATE breakwater_instances SET report = NULL');
    await waitFor(async () => (await stats()).instances.length === 2);
    expect((await stats()).freshness).toMatchObject({
      logPosition: log.position,
      pendingWrites: 1,
    });

    await log.unblock();
    const logPosition = log.position + 1;
    await eventually(async () =>
      expect(await stats()).toMatchObject({
        freshness: { logPosition, pendingWrites: 0 },
        instances: [{ logPosition }, { logPosition }],
      }),
    );
  });

  it('shows no negative rate and no spike while an instance dies and returns', async () => {
    const other = stack.instance(1);
    const ids = Array.from({ length: 100 }, (_, n) => n + 1).join();
    const before = (await stats()).reads.sinceStart.count;
    await other.http.get(`/products?ids=${ids}`);
    await eventually(async () => {
      const { sinceStart, perSecond } = (await stats()).reads;
      // A report from before these reads has no rate either.
      expect([sinceStart.count - before, perSecond.count]).toEqual([100, 0]);
    });

    const rates = new Set();
    const watchUntil = (expected) =>
      eventually(async () => {
        const { reads, instances, silentInstances } = await stats();
        rates.add(reads.perSecond.count);
        expect([instances.length, silentInstances]).toEqual(expected);
      });
    // Silence, and then the same totals again. A difference of totals would take them for news.
    other.freeze();
    await watchUntil([1, 1]);
    other.resume();
    await watchUntil([2, 0]);
    await other.restart();
    await watchUntil([2, 0]);
    expect([...rates]).toEqual([0]);
  });

  it('gives every instance the same time for a flush, and takes no outage or restart for one', async () => {
    expect((await stats()).lastFlush).toBeNull();
    await stack.redis.call('FLUSHALL');
    const { at } = await waitFor(async () => (await stats()).lastFlush);
    await eventually(async () => expect((await stats(1)).lastFlush).toMatchObject({ at }));
  });

  it('hears the fleet through Redis while MySQL is away, and makes up no figure', async () => {
    // The count stands still without MySQL, so the instance that was restarted must have left it.
    const { http } = stack.instance(0);
    await waitFor(async () => (await http.get('/metrics')).text.includes('fleet_instances 2'));
    for (const { proxies } of stack.instances) proxies.mysql.silence();
    await eventually(async () =>
      expect(await stats()).toMatchObject({
        scope: 'fleet',
        instances: [{ mysql: 'down' }, { mysql: 'down' }],
        database: { headroom: null },
        freshness: { logPosition: null, pendingWrites: null, outboxLagMs: null },
      }),
    );
  });

  it("shows an instance's own figures while both stores are away, and says so", async () => {
    stack.instance(0).proxies.redis.cut();
    await eventually(async () =>
      expect(await stats()).toMatchObject({
        scope: 'instance',
        instances: [{ mysql: 'down' }],
        silentInstances: 1,
        reads: { sinceStart: { count: 53 } },
      }),
    );
  });
});
