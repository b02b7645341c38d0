import { Cluster, type Redis } from 'ioredis';
import type { RedisConnection } from './redis-connection.js';

/**
 * A connection, not yet open, to the server that carries a sharded channel. It never reconnects:
 * a subscriber that came back by itself would hide the messages that it missed.
 */
export async function createSubscriber(redis: RedisConnection, channel: string): Promise<Redis> {
  const server = await redis.run(async (client) =>
    client instanceof Cluster ? ownerOf(channel, client) : client,
  );
  return server.duplicate({
    lazyConnect: true,
    retryStrategy: null,
    sentinelRetryStrategy: () => null,
    failoverDetector: false,
    enableAutoPipelining: false,
  });
}

async function ownerOf(channel: string, cluster: Cluster): Promise<Redis> {
  const slot = await cluster.cluster('KEYSLOT', channel);
  const address = cluster.slots[slot]?.[0];
  const owner = cluster
    .nodes('master')
    .find(({ options }) => `${options.host}:${options.port}` === address);
  if (!owner) throw new Error(`No primary serves slot ${slot}`);
  return owner;
}
