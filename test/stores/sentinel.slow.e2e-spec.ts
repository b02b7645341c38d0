import { entryKey, readingDuring, renameForGood, servedFromRedis } from '../support/freshness.js';
import { PATIENCE, REDIS_ONLY, startStack, waitFor } from '../support/index.js';

/** A fleet whose replica still holds product 7 as it was before it was named "New". */
async function withLaggingReplica() {
  const stack = await startStack({ topology: 'sentinel', instances: 2, env: REDIS_ONLY });
  const { sentinel, instances } = stack;
  const [old, replica] = [await sentinel.primary(), await sentinel.replica()];
  await servedFromRedis(instances, 7);
  await sentinel.caughtUp(replica, old);
  await replica.call('CONFIG', 'SET', 'masterauth', 'wrong');
  await old.call('CLIENT', 'KILL', 'TYPE', 'replica');
  await renameForGood(stack, 7, 'New');
  expect(await replica.call('EXISTS', entryKey(7))).toBe(1);
  return { stack, sentinel, instances, old, replica };
}

async function allOn(server, instances) {
  const listeners = () => server.call('PUBSUB', 'SHARDNUMSUB', 'breakwater:v3:bus:invalidations');
  await waitFor(async () => (await listeners())[1] === instances.length, PATIENCE);
  await servedFromRedis(instances, 7);
}

it('serves no old value when the primary freezes and its replica has missed a delete', async () => {
  const { stack, sentinel, instances, old, replica } = await withLaggingReplica();
  const seen = await readingDuring(instances, 7, async () => {
    old.freeze();
    await sentinel.replaced(old);
    await allOn(replica, instances);
  });
  expect(seen).toEqual({ statuses: ['200'], names: ['New'] });
  await stack.stop();
});

it('moves an instance that missed the failover, though the old primary still takes writes', async () => {
  const { stack, sentinel, instances, old, replica } = await withLaggingReplica();
  const [awake, sleeper] = instances;
  const epoch = () => stack.database.query('SELECT token FROM breakwater_epoch');
  const during = await readingDuring([awake], 7, async () => {
    sleeper.freeze();
    for (const one of sentinel.sentinels) await one.call('CLIENT', 'KILL', 'TYPE', 'pubsub');
    await sentinel.isolate(old);
    await sentinel.replaced(old);
    await allOn(replica, [awake]);
  });
  expect(during).toEqual({ statuses: ['200'], names: ['New'] });
  await renameForGood(stack, 7, 'Newer');
  const newEpoch = await epoch();

  // It wakes with the old primary for company, and no Sentinel to ask.
  for (const one of sentinel.sentinels) one.freeze();
  sleeper.resume();
  const after = await readingDuring(instances, 7, async () => {
    await waitFor(() => sleeper.logs.includes('does not name the primary'), PATIENCE);
    await renameForGood(stack, 8, 'Another');
    expect(await epoch()).toEqual(newEpoch);
    expect((await old.call('ROLE'))[0]).toBe('master');
    // The first in the list stays frozen: a majority is enough.
    for (const one of sentinel.sentinels.slice(1)) one.resume();
    await allOn(replica, instances);
  });
  expect(after).toEqual({ statuses: ['200'], names: ['Newer'] });
  expect(await epoch()).toEqual(newEpoch);
});
