import { BentoCache, bentostore } from 'bentocache';
import { memoryDriver } from 'bentocache/drivers/memory';
import { redisBusDriver, redisDriver } from 'bentocache/drivers/redis';
import { REDIS_URL, TTL_MS } from './peer.js';

interface BentoOptions {
  /** Whether its memory tier keeps JSON, so that each caller gets a copy. That is its default. */
  serialize?: boolean;
  hasMemoryTier?: boolean;
}

export function createBento({
  serialize = true,
  hasMemoryTier = true,
}: BentoOptions = {}): ReturnType<BentoCache<{ one: ReturnType<typeof bentostore> }>['use']> {
  const { hostname: host, port } = new URL(REDIS_URL);
  const connection = { host, port: Number(port) };
  const store = bentostore().useL2Layer(
    redisDriver({ connection: { ...connection, maxRetriesPerRequest: 0 } }),
  );
  if (hasMemoryTier) {
    store
      .useL1Layer(memoryDriver({ maxItems: 100_000, serialize }))
      .useBus(redisBusDriver({ connection }));
  }
  return new BentoCache({
    default: 'one',
    stores: { one: store },
    prefix: process.env.REDIS_KEY_PREFIX ?? 'bentocache',
    ttl: TTL_MS,
    grace: '10m',
    suppressL2Errors: true,
    l2CircuitBreakerDuration: '1s',
  }).use('one');
}
