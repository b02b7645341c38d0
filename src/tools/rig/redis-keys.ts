import { Redis } from 'ioredis';
import type { RedisServer } from '../launcher/redis-server.js';

/** A script, so that the keys are all from one moment. An expiry time of 0 means none. */
const DUMP_ALL = `
  local dumps = {}
  for n, key in ipairs(redis.call('KEYS', '*')) do
    dumps[n] = { key, math.max(0, redis.call('PEXPIRETIME', key)), redis.call('DUMP', key) }
  end
  return dumps`;

export type SavedKeys = [key: Buffer, expiresAtMs: number, dump: Buffer][];

export function saveKeys(server: RedisServer): Promise<SavedKeys> {
  return connected(server, (redis) => redis.callBuffer('EVAL', DUMP_ALL, 0) as Promise<SavedKeys>);
}

/** Takes a running Redis back in time. No connection drops, and its identity stays the same. */
export function rollBackKeys(server: RedisServer, saved: SavedKeys): Promise<void> {
  return connected(server, async (redis) => {
    const transaction = redis.multi().flushall();
    for (const [key, expiresAtMs, dump] of saved) {
      transaction.restore(key, expiresAtMs, dump, 'ABSTTL');
    }
    for (const [error] of (await transaction.exec())!) if (error) throw error;
  });
}

async function connected<T>({ url }: RedisServer, work: (redis: Redis) => Promise<T>): Promise<T> {
  const redis = new Redis(url, { retryStrategy: null });
  return work(redis).finally(() => redis.disconnect());
}
