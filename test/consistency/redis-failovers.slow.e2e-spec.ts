import { chunks } from '../../src/lib/support/chunks.js';
import { compareWithMysql, rename } from '../../src/tools/scenarios/index.js';
import { entryKey, healthy, servedFromRedis } from '../support/freshness.js';
import {
  idsFrom,
  PATIENCE,
  PATIENT,
  productsLoaded,
  startStack,
  waitFor,
} from '../support/index.js';

const PRODUCTS = idsFrom(1, 3000);
const WRITTEN = idsFrom(1, 40);
/** For 40 writes that Redis lost. */
const MOST_LOADED = 150;

let stack;

/** With no local copies, every read fills Redis or shows that it was filled. */
async function warmFleet(options = {}) {
  const env = { ...PATIENT, CACHE_LOCAL_TTL_MS: '0' };
  stack = await startStack({ instances: 2, products: PRODUCTS.length, env, ...options });
  await stack.filterBuilt();
  await fillRedis(PRODUCTS);
}

async function fillRedis(ids) {
  for (const page of chunks(ids, 100)) {
    await waitFor(async () => (await stack.instance().readMany(page)).detail === 'redis', PATIENCE);
  }
}

async function write() {
  for (const id of WRITTEN) await rename(stack.instance(id), id);
  await stack.outboxDrained();
  await fillRedis(WRITTEN);
}

/** Brings the replica up to date, and then keeps all further changes from it. */
async function stopReplication(group, primary, replica) {
  await group.caughtUp(replica, primary);
  await replica.call('CONFIG', 'SET', 'masterauth', 'wrong');
  await primary.call('CLIENT', 'KILL', 'TYPE', 'replica');
}

/** After the fault, a new instance reads every product. Loads by the whole fleet count. */
async function expectLittleLoadedAgain(lostIds, fault) {
  const log = await stack.countQueries();
  const survivor = await fault();
  const oldEntries = await Promise.all(lostIds.map((id) => survivor.call('EXISTS', entryKey(id))));

  const newcomer = await stack.addInstance();
  await healthy(stack);
  await servedFromRedis([newcomer], PRODUCTS.at(-1));
  for (const page of chunks(PRODUCTS, 100)) {
    await waitFor(async () => (await newcomer.readMany(page)).status === 200, PATIENCE);
  }
  const loadedAgain = productsLoaded(await log.loads()).length;

  const limit = Math.floor((MOST_LOADED * lostIds.length) / WRITTEN.length);
  expect(loadedAgain).toBeLessThanOrEqual(limit);
  expect(await compareWithMysql(stack, WRITTEN)).toMatchObject({ old: 0, new: WRITTEN.length });
  // Or the test would have shown nothing.
  expect(new Set(oldEntries)).toEqual(new Set([1]));
}

afterEach(() => stack.stop());

it('loads only what changed after Redis restarts from an old snapshot', async () => {
  await warmFleet();
  const { redis } = stack;
  await redis.call('SAVE');
  await write();

  await expectLittleLoadedAgain(WRITTEN, async () => {
    await redis.restart();
    return redis;
  });
});

it('loads only what changed after Sentinel promotes a replica that lagged', async () => {
  await warmFleet({ topology: 'sentinel' });
  const { sentinel } = stack;
  const primary = await sentinel.primary();
  await stopReplication(sentinel, primary, await sentinel.replica());
  await write();

  await expectLittleLoadedAgain(WRITTEN, async () => {
    await primary.kill();
    return sentinel.replaced(primary);
  });
});

it("loads only what changed in one shard after a Cluster loses that shard's primary", async () => {
  await warmFleet({ topology: 'cluster', replicas: true });
  const { cluster } = stack;
  const ownerOf = async (id) => cluster.ownerOf(await cluster.slotOf(entryKey(id)));
  // The shard of the product by which the newcomer is seen to have found Redis.
  const primary = await ownerOf(PRODUCTS.at(-1));
  const replica = cluster.partnerOf(primary);
  const lostIds = [];
  for (const id of WRITTEN) if ((await ownerOf(id)) === primary) lostIds.push(id);
  await stopReplication(cluster, primary, replica);
  await write();

  await expectLittleLoadedAgain(lostIds, async () => {
    await primary.kill();
    await waitFor(async () => (await replica.call('ROLE'))[0] === 'master', PATIENCE);
    for (const server of cluster.servers.filter(({ running }) => running)) {
      const isWhole = async () => (await server.call('CLUSTER', 'INFO')).includes('state:ok');
      await waitFor(isWhole, PATIENCE);
    }
    return replica;
  });
});
