import { setTimeout as sleep } from 'node:timers/promises';
import { BOUND_MS, outboxDrained, productKey } from './freshness.js';
import { openLoop, summarise, waitFor } from './index.js';

export const PATIENCE = { timeoutMs: 60_000, intervalMs: 50 };

/** A busy machine must not be taken for a dead Redis, or for an overloaded instance. */
export const PATIENT = { REDIS_TIMEOUT_MS: '5000', HTTP_MAX_LAG_MS: '0' };

/**
 * With no local copies, every read that misses in Redis shows it. A frozen Redis gets half of a
 * read's 700 ms, which leaves the other half for MySQL.
 */
export const REDIS_ONLY = { ...PATIENT, CACHE_LOCAL_TTL_MS: '0', REDIS_TIMEOUT_MS: '350' };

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
