import {
  cacheEverywhere,
  expectWriteShown,
  healthy,
  outboxDrained,
  productKey,
  redisOf,
} from '../support/freshness.js';
import { eventually, PRODUCT_LOAD, startStack, waitFor } from '../support/index.js';

const COMMIT = /COMMIT/;
const PRODUCT_UPDATE = /UPDATE `?products/;

describe('writes racing reads, across processes', () => {
  let stack, redis, a, b;

  beforeAll(async () => {
    const env = { SECOND_DELETE_DELAY_MS: '100' };
    stack = await startStack({ instances: 2, proxied: true, env });
    redis = redisOf(stack);
    [a, b] = stack.instances;
  });
  beforeEach(() => healthy(stack));
  afterEach(async () => {
    await outboxDrained(stack.database);
    await waitFor(async () => (await redis.keys('*:lease:*')).length === 0);
  });

  it('never stores a load that outlasts the write and its second delete', async () => {
    const load = a.proxies.mysql.holdReply(PRODUCT_LOAD);
    const slowRead = a.read(1);
    await load.reached;
    await b.patch(1, { name: 'New' });
    await outboxDrained(stack.database);
    load.release();
    await slowRead;

    await expectWriteShown([b, a], 1, 'New');
  });

  it('does not let a reader that comes after a write join an older load', async () => {
    const load = a.proxies.mysql.holdReply(PRODUCT_LOAD);
    const slowRead = a.read(2);
    await load.reached;
    await a.patch(2, { name: 'New' });

    const laterRead = await a.read(2);
    load.release();
    await slowRead;

    expect(laterRead.json().name).toBe('New');
    expect((await a.read(2)).json().name).toBe('New');
  });

  it('invalidates from another instance when the writer dies right after COMMIT', async () => {
    await cacheEverywhere(stack, redis, 3);
    const commit = a.proxies.mysql.holdReply(COMMIT, { after: PRODUCT_UPDATE });
    const write = a.patch(3, { name: 'New' }).catch(() => 'no answer');
    await commit.reached;
    await a.kill();
    commit.release();

    try {
      expect(await write).toBe('no answer');
      await expectWriteShown([b], 3, 'New');
    } finally {
      await a.start();
    }
  });

  it('says so, and invalidates all the same, when the outcome of COMMIT is unknown', async () => {
    await cacheEverywhere(stack, redis, 4);
    const commit = a.proxies.mysql.holdReply(COMMIT, { after: PRODUCT_UPDATE });
    const write = a.patch(4, { name: 'New' });
    await commit.reached;
    a.proxies.mysql.cut();
    a.proxies.mysql.restore();
    commit.release();

    const reply = await write;
    expect(reply.status).toBe(503);
    expect(reply.json().type).toMatch(/commit-unknown$/);
    await expectWriteShown([a, b], 4, 'New');
  });

  it('serves its own write at once when Redis refuses the delete but still answers', async () => {
    await cacheEverywhere(stack, redis, 5);
    await redis.acl('SETUSER', 'default', '-del');
    try {
      expect((await a.patch(5, { name: 'New' })).status).toBe(200);
      expect(await redis.exists(productKey('entry', 5))).toBe(1);
      expect((await a.read(5)).json().name).toBe('New');
      await expectWriteShown([b], 5, 'New');
    } finally {
      await redis.acl('SETUSER', 'default', '+del');
    }
  });

  it('serves fresh data from MySQL while its link to Redis is silent, then recovers', async () => {
    await cacheEverywhere(stack, redis, 6);
    a.proxies.redis.silence();
    try {
      await b.patch(6, { name: 'New' });
      await expectWriteShown([a], 6, 'New');
    } finally {
      // The old connections stay dead, as they would behind a firewall that forgot them.
      a.proxies.redis.strand();
      a.proxies.redis.restore();
    }

    await healthy(stack);
    await cacheEverywhere(stack, redis, 6);
    expect((await a.read(6)).json().name).toBe('New');
  });

  it('answers the waiters when the holder of a lease dies, and caches again after', async () => {
    const load = a.proxies.mysql.holdReply(PRODUCT_LOAD);
    const doomedRead = a.read(7).catch(() => undefined);
    await load.reached;
    await a.kill();
    load.release();
    await doomedRead;

    try {
      await eventually(async () => expect((await b.read(7)).status).toBe(200));
      expect(await redis.exists(productKey('absent', 7))).toBe(0);
    } finally {
      await a.start();
    }
    await cacheEverywhere(stack, redis, 7);
  });
});
