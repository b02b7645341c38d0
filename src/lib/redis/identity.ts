import { createHash } from 'node:crypto';
import { Cluster, type Redis, ReplyError } from 'ioredis';
import type { RedisConnection } from './redis-connection.js';

/** Stands in for the identity of a hosted Redis that refuses or censors INFO. */
export const HIDDEN_IDENTITY = 'hidden';

/**
 * Names the primaries behind this connection. A restart changes `run_id` and a promotion changes
 * `master_replid`, and these are the two ways in which Redis forgets a delete.
 */
export async function identify(redis: RedisConnection): Promise<string> {
  const reports = await redis.run((client) =>
    Promise.all((client instanceof Cluster ? client.nodes('master') : [client]).map(readInfo)),
  );
  if (reports.some((info) => field(info, 'role') === 'slave')) {
    const error = new Error('this server is a replica, not the primary');
    redis.drop(error);
    throw error;
  }
  const servers = reports.map((info) => [field(info, 'run_id'), field(info, 'master_replid')]);
  if (servers.flat().includes(undefined)) return HIDDEN_IDENTITY;
  return createHash('sha1').update(servers.map(String).toSorted().join()).digest('hex');
}

async function readInfo(server: Redis): Promise<string> {
  try {
    return await server.info('server', 'replication');
  } catch (error) {
    if (error instanceof ReplyError && /^(NOPERM|ERR unknown)/.test((error as Error).message)) {
      return '';
    }
    throw error;
  }
}

function field(info: string, name: string): string | undefined {
  return new RegExp(`^${name}:(\\w+)`, 'm').exec(info)?.[1];
}
