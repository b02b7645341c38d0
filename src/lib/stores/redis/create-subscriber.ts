import type { Redis } from 'ioredis';
import type { RedisConnection } from './redis-connection.js';

/**
 * A connection, not yet open, to the server that carries a sharded channel. It never reconnects,
 * because by then another server may carry the channel.
 */
export async function createSubscriber(redis: RedisConnection, channel: string): Promise<Redis> {
  const server = await redis.run(async () => redis.link.primaryOf(channel));
  if (server.status !== 'ready') throw new Error('Redis is not connected');
  const subscriber = server.duplicate({
    lazyConnect: true,
    retryStrategy: null,
    enableReadyCheck: false,
    enableAutoPipelining: false,
  });
  // A Cluster ends the subscription when the channel's slot moves, and leaves the socket open.
  return subscriber.on('moved', () => subscriber.disconnect());
}
