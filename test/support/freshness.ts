import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { eventually, openLoop, summarise, waitFor } from '../../src/tools/rig/index.js';
import { atEndOfFile } from './cleanup.js';
import { PATIENCE } from './stack.js';

export const BOUND_MS = 2000;

export const productKey = (space, id) => `breakwater:v3:${space}:{product:${id}}`;

/** A connection to a stack's Redis that passes no proxy and outlives restarts. */
export function redisOf(stack) {
  const client = new Redis(stack.redis.url, {
    retryStrategy: () => 20,
    maxRetriesPerRequest: null,
  });
  client.on('error', () => undefined);
  atEndOfFile(() => client.disconnect());
  return client;
}

/** Until every instance says that both stores are up and its cache is trusted. */
export async function healthy(stack) {
  for (const instance of stack.instances) {
    await waitFor(async () => (await instance.http.get('/health/ready')).json().status === 'ok');
  }
}

export function dropLocalCopies(redis, id) {
  return redis.spublish('breakwater:v3:bus:invalidations', `{"cache":"product","keys":["${id}"]}`);
}

/** Until the product is in Redis and in every instance's local cache. */
export async function cacheEverywhere(stack, redis, id) {
  await eventually(async () => {
    for (const instance of stack.instances) expect((await instance.read(id)).detail).toBe('local');
    const isStored = (await redis.exists(productKey('entry', id))) === 1;
    // A local copy can outlive its entry, and then no read would store the product again.
    if (!isStored) await dropLocalCopies(redis, id);
    expect(isStored).toBe(true);
  });
}

export function outboxDrained(database) {
  return waitFor(
    async () => (await database.query('SELECT 1 FROM breakwater_outbox')).length === 0,
  );
}

/**
 * Promise 4, for a write that has just committed: reads on each instance until one that began past
 * the bound is answered unmarked, and expects that answer to show the write.
 */
export async function expectWriteShown(instances, id, name) {
  const boundPassesAt = performance.now() + BOUND_MS;
  for (const instance of instances) {
    const reply = await waitFor(async () => {
      const pastTheBound = performance.now() > boundPassesAt;
      const candidate = await instance.read(id);
      return pastTheBound && candidate.status !== 503 && candidate.detail !== 'stale' && candidate;
    });
    expect({ status: reply.status, name: reply.json().name }).toEqual({ status: 200, name });
  }
}

export const entryKey = (id) => productKey('entry', id);

export function servedFromRedis(instances, id) {
  const from = (one) => waitFor(async () => (await one.read(id)).detail === 'redis', PATIENCE);
  return Promise.all(instances.map(from));
}

/** Renames a product, and returns once nothing but the log can keep the old name away. */
export async function renameForGood(stack, id, name) {
  expect((await stack.instance().patch(id, { name })).status).toBe(200);
  await sleep(BOUND_MS);
  await outboxDrained(stack.database);
}

/** Reads a product while `work` runs. Gives the statuses, and the names that came unmarked. */
export async function readingDuring(instances, id, work) {
  const done = new AbortController();
  const names = new Set();
  const send = async (index) => {
    const reply = await instances[index % instances.length].read(id);
    if (reply.status === 200 && reply.detail !== 'stale') names.add(reply.json().name);
    return reply;
  };
  const load = openLoop({ perSecond: 30, signal: done.signal, send });
  await work().finally(() => done.abort());
  return { statuses: Object.keys(summarise(await load).statuses), names: [...names] };
}
