// One fleet goes through the whole story, so each test starts where the one before it ended.
import { draft } from '../support/app.js';
import { expectWriteShown, outboxDrained, redisOf } from '../support/freshness.js';
import { API_KEY, eventually, reached, runBreakwater, waitFor } from '../support/index.js';
import {
  addRelease1Instance,
  rollBack,
  runRelease1,
  startRelease1Stack,
} from '../support/release-1.js';

const WRITE_LIMIT = 40;
const OTHER_KEY = 'a-key-with-an-allowance-of-its-own';
const SETTINGS = {
  API_KEYS: `${API_KEY},${OTHER_KEY}`,
  THROTTLE_WRITE_LIMIT: String(WRITE_LIMIT),
  THROTTLE_WINDOW_MS: '86400000',
  REDIS_TIMEOUT_MS: '2000',
  // A hot key's refresh could repair a stale copy before the test sees it.
  DISABLED_DEFENCES: 'hotKeys',
};
/** Release 1 has this product in its Redis from before the upgrade until after the rollback. */
const FORGOTTEN = 50;
/** This release has this one in Redis from before the rollback until after the second upgrade. */
const KEPT = 51;

let stack, redis, old, upgraded, database;

beforeAll(async () => {
  stack = await startRelease1Stack({ proxied: true, env: SETTINGS });
  redis = redisOf(stack);
  database = { DATABASE_URL: stack.database.url };
  old = await addRelease1Instance(stack);
  await old.trusted();
  await stack.filterBuilt();
  await cacheOn(old, FORGOTTEN);
  await waitFor(() => redis.exists(release1Entry(FORGOTTEN)));
}, 300_000);

const release1Entry = (id) => `breakwater:v1:entry:{product:${id}}`;
const cacheOn = (instance, id) =>
  eventually(async () => expect((await instance.read(id)).detail).toBe('local'));
const untrusted = (instance) =>
  waitFor(async () =>
    (await instance.http.get('/health/ready')).text.includes('"cacheTrusted":false'),
  );

async function expectWriteToCross(writer, reader, id) {
  await cacheOn(reader, id);
  expect((await writer.patch(id, { name: `Renamed ${id}` })).status).toBe(200);
  await expectWriteShown([reader], id, `Renamed ${id}`);
}

async function expectWritesToCrossBothWays(id) {
  await Promise.all([
    expectWriteToCross(old, upgraded, id),
    expectWriteToCross(upgraded, old, id + 1),
  ]);
}

describe('after the migration, with both releases serving', () => {
  beforeAll(async () => {
    await runBreakwater(['migrate'], database);
    upgraded = await stack.addInstance();
    await upgraded.trusted();
  });

  it('shows the writes of each release on the other', () => expectWritesToCrossBothWays(1));

  it('shows a write on release 1 that it never saw in the outbox', async () => {
    await cacheOn(old, 8);
    old.freeze();
    await upgraded.patch(8, { name: 'Logged' });
    await outboxDrained(stack.database);
    old.resume();
    await expectWriteShown([old], 8, 'Logged');
  });

  it('still migrates and boots release 1, which then reads through its gate', async () => {
    expect((await runRelease1(['migrate'], database)).stdout).toBe('The schema is up to date.\n');
    await old.restart();
    await untrusted(old);
    const gateQueries = async () =>
      Number(/gate_queries_total\S* (\d+)/.exec((await old.http.send('GET', '/metrics')).text)[1]);
    await cacheOn(upgraded, 3);
    const before = await gateQueries();
    expect(await old.read(3)).toMatchObject({ status: 200, detail: 'origin' });
    expect(await gateQueries()).toBeGreaterThan(before);
  });

  it("lets each release find the other's new products, past a filter and a remembered 404", async () => {
    for (const [writer, reader, id] of [
      [old, upgraded, 101],
      [upgraded, old, 102],
    ]) {
      expect((await reader.read(id)).status).toBe(404);
      const created = await writer.http.send('POST', '/products', draft({ name: 'Created' }));
      expect(created.json().id).toBe(String(id));
      await expectWriteShown([reader], id, 'Created');
    }
  });

  it('shares locks', async () => {
    for (const [holder, rival, id] of [
      [old, upgraded, 5],
      [upgraded, old, 6],
    ]) {
      // The holder stops before it locks the row, so only its lock in Redis can refuse the rival.
      const hold = holder.proxies.mysql.holdRequest(/FOR UPDATE/);
      const held = holder.patch(id, { name: 'Holder' });
      await reached(hold);
      holder.freeze();
      const [lock] = await redis.keys(`*:lock:product:${id}`);
      await redis.persist(lock);
      const refused = await rival.patch(id, { name: 'Rival' });
      holder.resume();
      hold.release();
      await held;
      expect(refused.status).toBe(409);
    }
  });

  it("shares a client's allowance", async () => {
    const headers = { authorization: `Bearer ${OTHER_KEY}` };
    const statuses = [];
    for (let sent = 0; sent < WRITE_LIMIT + 2; sent++) {
      statuses.push((await stack.instance(sent).patch(7, { stock: sent }, headers)).status);
    }
    expect(statuses).toEqual([...Array(WRITE_LIMIT).fill(200), 429, 429]);
  });
});

describe('after a rollback, with an instance of this release left running', () => {
  let createdId;

  beforeAll(async () => {
    await upgraded.patch(FORGOTTEN, { name: 'Unseen' });
    createdId = (await upgraded.http.send('POST', '/products', draft())).json().id;
    // From here on, nothing that release 1 can read says that these two products have changed.
    await outboxDrained(stack.database);
    for (const id of [KEPT, 10]) await cacheOn(upgraded, id);
    await rollBack(stack.database.url);
  });

  it('trusts release 1 again, which serves nothing old from Redis', async () => {
    await old.trusted();
    expect(await redis.get(release1Entry(FORGOTTEN))).not.toContain('Unseen');
    expect((await old.read(FORGOTTEN)).json().name).toBe('Unseen');
    expect((await old.read(createdId)).status).toBe(200);
  });

  it('shows the writes of each release on the other', async () => {
    await expectWritesToCrossBothWays(10);
    await untrusted(upgraded);
    await outboxDrained(stack.database);
  });

  it('tells a new instance of this release to migrate', async () => {
    await expect(stack.addInstance()).rejects.toThrow('Run "breakwater migrate" first');
  });
});

describe('after the migration has run again', () => {
  beforeAll(async () => {
    // Release 1 deletes the outbox row of this write, and no log keeps it.
    await old.patch(KEPT, { name: 'While rolled back' });
    await outboxDrained(stack.database);
    await runBreakwater(['migrate'], database);
  });

  it('trusts this release again, which serves nothing old from Redis', async () => {
    await upgraded.trusted();
    expect((await upgraded.read(KEPT)).json().name).toBe('While rolled back');
  });

  it('shows the writes of each release on the other', async () => {
    await expectWritesToCrossBothWays(20);
    await untrusted(old);
  });

  // This comes last, because a new epoch would hide a rollback that forgot to start one.
  it('obeys an "invalidate everything" that was sent to release 1', async () => {
    await cacheOn(upgraded, 4);
    await stack.database.query("UPDATE products SET name = 'By hand' WHERE id = 4");
    expect((await old.http.send('POST', '/admin/invalidate-all')).status).toBeLessThan(300);
    await expectWriteShown([upgraded], 4, 'By hand');
  });
});
