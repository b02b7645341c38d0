import { entryKey, readingDuring, renameForGood, servedFromRedis } from '../support/freshness.js';
import { eventually, PATIENCE, REDIS_ONLY, startStack, waitFor } from '../support/index.js';

let stack, cluster, instances;

beforeAll(async () => {
  stack = await startStack({ topology: 'cluster', replicas: true, instances: 2, env: REDIS_ONLY });
  ({ cluster, instances } = stack);
});

const ownerOf = async (key) => cluster.ownerOf(await cluster.slotOf(key));

it('reads a batch that spans every shard', async () => {
  const ids = Array.from({ length: 100 }, (_, index) => String(100 - index));
  await eventually(async () => {
    const reply = await stack.instance().http.get(`/products?ids=${ids.join()}`);
    expect(reply.json().items.map(({ id }) => id)).toEqual(ids);
    expect(reply.detail).toBe('redis');
  }, PATIENCE);
  for (const shard of cluster.servers.slice(0, 3)) {
    expect((await shard.call('KEYS', entryKey('*'))).length).toBeGreaterThan(10);
  }
});

it('notices a flush of any one shard', async () => {
  const flushedAt = async () =>
    (await stack.instance().http.send('GET', '/admin/stats')).json().lastFlush?.at ?? 0;
  for (const shard of cluster.servers.slice(0, 3)) {
    const [seconds, micros] = await shard.call('TIME');
    await shard.call('FLUSHALL');
    const now = seconds * 1000 + Math.floor(micros / 1000);
    await waitFor(async () => (await flushedAt()) >= now, PATIENCE);
  }
});

it.each([
  ["an entry's slot", 7, entryKey(7)],
  ["the bus's slot", 8, 'breakwater:v3:bus:invalidations'],
])('keeps a write that is made while %s moves', async (_what, id, key) => {
  await servedFromRedis(instances, id);
  const from = await ownerOf(key);
  const to = cluster.servers.slice(0, 3).find((server) => server !== from);
  const write = async () =>
    expect((await stack.instance().patch(id, { name: 'Moved' })).status).toBe(200);
  const during = await readingDuring(instances, id, async () => {
    await cluster.moveSlot(await cluster.slotOf(key), to, write);
    await renameForGood(stack, 50, `After ${id}`);
  });
  expect(during.statuses).toEqual(['200']);
  const after = await readingDuring(instances, id, () => servedFromRedis(instances, id));
  expect(after).toEqual({ statuses: ['200'], names: ['Moved'] });
  expect(await to.call('PUBSUB', 'SHARDNUMSUB', key)).toEqual([key, id === 8 ? 2 : 0]);
});

it.each([
  ['freezes', 'freeze', 0],
  ['dies', 'kill', 1],
])('serves no old value when a shard %s and its replica has missed a delete', async (...row) => {
  const [, fault, shard] = row;
  const old = cluster.servers[shard];
  const replica = cluster.partnerOf(old);
  let id = 10;
  while ((await ownerOf(entryKey(id))) !== old) id++;
  await servedFromRedis(instances, id);
  await cluster.caughtUp(replica, old);
  await cluster.isolate(old);
  await renameForGood(stack, id, 'New');
  const slot = await cluster.slotOf(entryKey(id));
  expect(await replica.call('CLUSTER', 'GETKEYSINSLOT', slot, 10)).toContain(entryKey(id));

  const seen = await readingDuring(instances, id, async () => {
    await old[fault]();
    await waitFor(async () => (await replica.call('ROLE'))[0] === 'master', PATIENCE);
    await servedFromRedis(instances, id);
  });
  expect(seen).toEqual({ statuses: ['200'], names: ['New'] });
  if (fault === 'freeze') old.resume();
  else await old.start();
  await cluster.settled();
});
