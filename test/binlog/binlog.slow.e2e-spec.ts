import { mostInAnySecond, openLoop, PATIENT, summarise, waitFor } from '../support/index.js';
import { startFleet } from './binlog-fleet.js';

const MAX_QPS = 90;
/** A busy MySQL logs a query late, and so in another second than the one in which it was sent. */
const MOST_IN_FLIGHT = 12;
let fleet;

beforeAll(async () => {
  fleet = await startFleet({ proxied: true, env: { ...PATIENT, ORIGIN_MAX_QPS: String(MAX_QPS) } });
});

/** Ends a test's load, also when the test fails. */
let done;
beforeEach(() => void (done = new AbortController()));
afterEach(() => done.abort());

const others = (leader) => fleet.stack.instances.filter((instance) => instance !== leader);

/** No gap ever needs a new epoch. */
let epoch;
beforeEach(async () => void (epoch ??= await fleet.epoch()));
afterEach(async () => {
  if ((await fleet.epoch()) !== epoch) throw new Error('The epoch ended');
});

describe('without emptying the cache', () => {
  let lastGap;
  beforeEach(async () => {
    await fleet.cache(1);
    lastGap = await fleet.lastGap();
  });
  afterEach(async () => {
    await fleet.cache(1);
    if ((await fleet.lastGap()) !== lastGap) throw new Error('The cache was emptied');
  });

  test('every instance shows a row that plain SQL inserts, changes, renumbers and deletes', async () => {
    const [id, newId] = ['9007199254740993', '18446744073709551615'];
    await fleet.shows(id, null);
    await fleet.sql("INSERT INTO products (id, sku, name, price) VALUES (?, 'A', 'New', 1)", [id]);
    await fleet.shows(id, 'New');

    await fleet.cache(id);
    await fleet.sql(`UPDATE products SET name = 'Changed 🍵' WHERE id = ${id}`);
    await fleet.shows(id, 'Changed 🍵');

    await fleet.cache(id);
    await fleet.sql(`UPDATE products SET id = ${newId} WHERE id = ${id}`);
    await fleet.shows(id, null);
    await fleet.shows(newId, 'Changed 🍵');

    await fleet.cache(newId);
    await fleet.sql(`DELETE FROM products WHERE id = ${newId}`);
    await fleet.shows(newId, null);
  });

  test('a write through the service is not invalidated again', async () => {
    const markOutbox = async () => {
      await fleet.sql(
        "INSERT INTO breakwater_outbox (created_at, changes) VALUES (UTC_TIMESTAMP(3), '[]')",
      );
      return (await fleet.sql('SELECT MAX(id) AS id FROM breakwater_outbox'))[0].id;
    };
    await fleet.cache(2);
    const before = await markOutbox();
    await fleet.stack.instance().patch(1, { name: 'Through the service' });
    const afterPatch = await markOutbox();
    await fleet.rename(2, 'Later in the log');
    await fleet.shows(2, 'Later in the log');

    // Each stretch holds one write's row and our own marker.
    expect((await markOutbox()) - afterPatch).toBe(2);
    expect(afterPatch - before).toBe(2);
  });

  test('another instance takes over from a leader that died, and misses nothing', async () => {
    await fleet.cache(3);
    const leader = fleet.leader();
    await leader.kill();
    await fleet.rename(3, 'While nobody led');
    await fleet.shows(3, 'While nobody led', others(leader));
    await leader.start();
  });

  test('a frozen leader is replaced, and does not move the position back when it wakes', async () => {
    await fleet.cache(4);
    const leader = fleet.leader();
    leader.freeze();
    await fleet.rename(4, 'While it was frozen');
    await fleet.sql('FLUSH BINARY LOGS');
    await fleet.shows(4, 'While it was frozen', others(leader));
    const newest = (await fleet.sql('SHOW BINARY LOGS')).at(-1).Log_name;
    await waitFor(async () => (await fleet.saved()).file === newest);

    leader.resume();
    await fleet.shows(4, 'While it was frozen');
    await fleet.filterRejects();
    expect((await fleet.saved()).file).toBe(newest);
  });

  test('a link that goes silent is noticed', async () => {
    await fleet.cache(5);
    const leader = fleet.leader();
    leader.proxies.mysql.strand();
    await fleet.rename(5, 'Behind a dead link');
    await fleet.shows(5, 'Behind a dead link');
  });

  test('no filter rejects while the feed is behind', async () => {
    const holds = fleet.stack.instances.map(({ proxies }) =>
      proxies.mysql.holdRequest(/@master_heartbeat_period/, { every: true }),
    );
    const threads = await fleet.sql('SHOW PROCESSLIST');
    for (const { Id } of threads.filter(({ Command }) => Command === 'Binlog Dump')) {
      await fleet.sql('KILL ?', [Id]).catch(() => undefined);
    }
    await fleet.sql(
      "INSERT INTO products (id, sku, name, price) VALUES (500, 'B', 'Unheard of', 1)",
    );
    await fleet.shows(500, 'Unheard of');
    expect((await fleet.stack.instance().read(501)).detail).toBe('origin');
    for (const hold of holds) hold.release();
    await fleet.filterRejects();
  });

  test('the log is followed across rotations, and across a restart of MySQL', async () => {
    await fleet.cache(6);
    await fleet.sql('FLUSH BINARY LOGS');
    await fleet.sql('FLUSH BINARY LOGS');
    await fleet.rename(6, 'In a new file');
    await fleet.shows(6, 'In a new file');

    await fleet.stack.mysql.terminate();
    await fleet.stack.mysql.start();
    await fleet.cache(6);
    await fleet.rename(6, 'After a restart');
    await fleet.shows(6, 'After a restart');
  });

  test('instances restart one by one under load, with no failed request and no burst', async () => {
    const { stack } = fleet;
    const entry = async (id) =>
      fleet.redis.get((await fleet.redis.keys(`*:entry:{product:${id}}`))[0] ?? '');
    const ids = Array.from({ length: 20 }, (_, n) => 10 + n);
    const stored = (id) =>
      waitFor(() =>
        stack
          .instance()
          .read(id)
          .then(() => entry(id)),
      );
    const entries = await Promise.all(ids.map(stored));
    const log = await stack.countQueries();
    let serving = stack.instances;
    const send = (n) => serving[n % serving.length].read(ids[n % ids.length]);
    const load = openLoop({ perSecond: 50, signal: done.signal, send });

    for (const instance of stack.instances) {
      serving = others(instance);
      expect(await instance.terminate()).toBe(0);
      await fleet.rename(7, `Deploying ${instance.port}`);
      await instance.start();
      await fleet.shows(7, `Deploying ${instance.port}`);
    }
    done.abort();
    expect(summarise(await load).okShare).toBe(1);
    // An entry names the load that stored it, so none of these was loaded again.
    expect(await Promise.all(ids.map(entry))).toEqual(entries);
    expect(mostInAnySecond(await log.loads())).toBeLessThanOrEqual(MAX_QPS);
  });
});

describe('by emptying the cache', () => {
  test('a change whose log file was purged is shown', async () => {
    await fleet.cache(8);
    const { instances } = fleet.stack;
    await Promise.all(instances.map((instance) => instance.terminate()));
    await fleet.rename(8, 'In a purged file');
    await fleet.sql('FLUSH BINARY LOGS');
    const newest = (await fleet.sql('SHOW BINARY LOGS')).at(-1).Log_name;
    await waitFor(async () => {
      await fleet.sql('PURGE BINARY LOGS TO ?', [newest]);
      return (await fleet.sql('SHOW BINARY LOGS')).length === 1;
    });
    await Promise.all(instances.map((instance) => instance.start()));
    await fleet.shows(8, 'In a purged file');
  });

  test('a table that was altered is followed in its new shape', async () => {
    await fleet.cache(9);
    const lastGap = await fleet.lastGap();
    await fleet.sql('ALTER TABLE products ADD COLUMN shelf INT FIRST');
    await waitFor(async () => (await fleet.lastGap()) !== lastGap);
    await fleet.cache(9);
    await fleet.rename(9, 'In a wider table');
    await fleet.shows(9, 'In a wider table');
  });

  test('one statement changes 100,000 rows, and MySQL stays within the gate', async () => {
    const { stack, sql } = fleet;
    await sql(`INSERT INTO products (id, sku, name, price)
      WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 399)
      SELECT 1000 + a.i * 400 + b.i, CONCAT('BULK-', a.i, '-', b.i), 'Bulk', 1
      FROM n a, n b WHERE a.i < 250`);
    await fleet.shows(100_999, 'Bulk');
    await fleet.cache(100_999);

    const log = await stack.countQueries();
    const send = (n) => stack.instance(n).read(1000 + (n % 400));
    const load = openLoop({ perSecond: 200, signal: done.signal, send });
    await sql("UPDATE products SET name = 'Repriced', price = 2 WHERE id >= 1000");
    await fleet.shows(100_999, 'Repriced');
    // Readers meet the empty cache for a while. The filter's rebuild yields to them, so it ends later.
    await openLoop({ perSecond: 10, durationMs: 2000, send });
    done.abort();
    await load;
    await fleet.filterRejects();
    const busiestSecond = mostInAnySecond(await log.queries('load', 'scan'));
    expect(busiestSecond).toBeLessThanOrEqual(MAX_QPS * 1.1 + MOST_IN_FLIGHT);
  }, 300_000);
});
