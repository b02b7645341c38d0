import { setTimeout as sleep } from 'node:timers/promises';
import { Backup, rollBackKeys, saveKeys, type Stack, waitFor } from '../rig/index.js';
import { type Answers, countAnswers, judge, type Saw } from './subject.js';
import { BOUND_MS, rename } from './watch.js';

/**
 * Redis gets its old keys back, and nothing tells the instances.
 *
 *     cache v1 ... save the keys ... write v2, delete twice ... put the keys back ... read
 */
export async function redisGoesBack(stack: Stack, ids: number[]): Promise<Answers> {
  await cacheEverywhere(stack, ids);
  const saved = await saveKeys(stack.redis);
  const entries = saved.filter(([key]) => key.includes(':entry:')).length;
  if (entries < ids.length) throw new Error(`Redis held only ${entries} of ${ids.length} products`);
  await renameAll(stack, ids);
  await sleep(BOUND_MS);
  await rollBackKeys(stack.redis, saved);
  return compareWithMysql(stack, ids);
}

/**
 * MySQL is restored under the running instances, so their caches hold writes that it has lost.
 *
 *     back up v1 ... write v2 ... cache v2 ... restore v1 ... wait for the bound ... read
 */
export async function mysqlGoesBack(
  stack: Stack,
  ids: number[],
  restore = (backup: Backup): Promise<void> => backup.restoreAtOnce(),
): Promise<Answers> {
  const backup = await Backup.take(stack.database);
  await renameAll(stack, ids);
  await cacheEverywhere(stack, ids);
  await restore(backup);
  await sleep(BOUND_MS);
  return compareWithMysql(stack, ids);
}

/** Reads each product once, from the instances in turn. */
export async function compareWithMysql(stack: Stack, ids: number[]): Promise<Answers> {
  const sql = 'SELECT id, name FROM products WHERE id IN (?)';
  const rows = await stack.database.query<{ id: number; name: string }>(sql, [ids]);
  const seen: Saw[] = [];
  for (const [n, { id, name }] of rows.entries()) {
    seen.push(judge(await stack.instance(n).read(id), name));
  }
  return countAnswers(seen);
}

async function renameAll(stack: Stack, ids: number[]): Promise<void> {
  for (const [n, id] of ids.entries()) await rename(stack.instance(n), id);
  await stack.outboxDrained();
}

async function cacheEverywhere({ instances }: Stack, ids: number[]): Promise<void> {
  for (const instance of instances) {
    await waitFor(async () => (await instance.readMany(ids)).detail === 'local');
  }
}
