import { createHash } from 'node:crypto';
import { type Redis, ReplyError } from 'ioredis';
import type { RedisConnection } from './redis-connection.js';

/** Stands in for the identity of a hosted Redis that refuses or censors INFO. */
export const HIDDEN_IDENTITY = 'hidden';

/**
 * Names the primaries behind this connection. A restart changes `run_id` and a promotion changes
 * `master_replid`, and these are the two ways in which Redis forgets a delete.
 */
export async function identify(redis: RedisConnection): Promise<string> {
  if (!redis.link.connected) throw new Error('Redis is not connected');
  const reports = await redis.run(() => Promise.all(redis.link.primaries().map(readInfo)));
  const servers = reports.map((info) => [field(info, 'run_id'), field(info, 'master_replid')]);
  if (servers.flat().includes(undefined)) return HIDDEN_IDENTITY;
  return createHash('sha1').update(servers.map(String).toSorted().join()).digest('hex');
}

async function readInfo(server: Redis): Promise<string> {
  const info = await server.info('server', 'replication').catch((error: Error) => {
    if (error instanceof ReplyError && /^(NOPERM|ERR) /.test(error.message)) return '';
    throw error;
  });
  if (field(info, 'role') !== 'slave') return info;
  // Its name may lead to the new primary by now.
  server.stream.destroy();
  throw new Error('this Redis is a replica, not the primary');
}

function field(info: string, name: string): string | undefined {
  return new RegExp(`^${name}:(\\w+)`, 'm').exec(info)?.[1];
}
