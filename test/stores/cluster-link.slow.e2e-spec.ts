import { once } from 'node:events';
import { RedisConnection } from '../../src/lib/index.js';
import { atEndOfFile, ClusterGroup, eventually, waitFor } from '../support/index.js';

// With three even shards, "b" lives on the first, "c" on the second and "a" on the third.
let cluster, redis;
let interrupts = 0;
const get = (key) => redis.run((client) => client.get(key));

beforeAll(async () => {
  cluster = await ClusterGroup.start({ args: ['--cluster-node-timeout', '60000'] });
  atEndOfFile(() => cluster.stop());
  const nodes = cluster.servers.map(({ host, port }) => ({ host, port }));
  redis = new RedisConnection({ cluster: nodes, timeoutMs: 1000 }, 'test');
  atEndOfFile(() => redis.onApplicationShutdown());
  redis.onInterrupt(() => interrupts++);
});
beforeEach(() => waitFor(() => redis.state === 'up'));

/** Looks in the reply's own turn, as the cache does. */
async function expectInterruptBefore(key, value, since) {
  expect([await get(key), interrupts > since]).toEqual([value, true]);
}

it('interrupts before a reply that ASK or MOVED led to', async () => {
  await redis.run((client) => client.set('{m}', 'kept'));
  const slot = await cluster.slotOf('{m}');
  const from = await cluster.ownerOf(slot);
  let since = interrupts;
  await cluster.moveSlot(
    slot,
    cluster.servers.find((one) => one !== from),
    async () => {
      await expectInterruptBefore('{m}', 'kept', since);
      since = interrupts;
    },
  );
  await expectInterruptBefore('{m}', 'kept', since);
});

it('interrupts when a refresh finds that a slot has moved', async () => {
  // After a redirection, the next refresh interrupts whatever it finds.
  await once(redis.client, 'refresh');
  const since = interrupts;
  await cluster.moveSlot(0, cluster.servers[1]);
  await waitFor(() => redis.client.slots[0][0].endsWith(`:${cluster.servers[1].port}`));
  expect(interrupts).toBeGreaterThan(since);
});

it("fails a frozen shard's commands at once, and keeps the other connections", async () => {
  const connectionOfC = () =>
    redis.client
      .nodes('master')
      .find(({ options }) => options.port === cluster.servers[1].port)
      .client('ID');
  const before = await connectionOfC();
  cluster.servers[0].freeze();
  await expect(get('b')).rejects.toThrow();
  await waitFor(() => redis.state === 'disconnected');
  for (let i = 0; i < 20; i++) await expect(get('b')).rejects.toThrow('Connection is closed');
  expect(await get('c')).toBeNull();
  cluster.servers[0].resume();
  await eventually(() => get('b'));
  expect(await connectionOfC()).toBe(before);
});

it('comes back after every shard has died', async () => {
  const since = interrupts;
  for (const server of cluster.servers) await server.kill();
  await waitFor(() => redis.client.status !== 'ready');
  for (const server of cluster.servers) await server.start();
  await eventually(() => Promise.all(['a', 'b', 'c'].map(get)));
  expect(interrupts).toBeGreaterThan(since);
});
