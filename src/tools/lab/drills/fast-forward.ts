import { Redis } from 'ioredis';
import { chunks } from '../../../lib/support/chunks.js';

const KEYS_PER_STEP = 1000;

/**
 * Spares a drill the wait for a TTL: takes the same time off every entry, so that the first one
 * expires `leadMs` or a little more from now. Returns when each now expires, earliest first.
 */
export async function fastForward(
  redisUrl: string,
  { leadMs, graceMs }: { leadMs: number; graceMs: number },
): Promise<{ atMs: number }[]> {
  const redis = new Redis(redisUrl, { enableAutoPipelining: true });
  try {
    const startedAtMs = Date.now();
    const keyExpiries = new Map<string, number>();
    for await (const page of redis.scanStream({ match: '*:entry:*', count: KEYS_PER_STEP })) {
      const keys = page as string[];
      await Promise.all(
        keys.map(async (key) => keyExpiries.set(key, await redis.pexpiretime(key))),
      );
    }
    const entries = [...keyExpiries].sort(([, a], [, b]) => a - b);

    // Writing takes about as long as reading did. A key outlives its freshness by the grace.
    const firstExpiryMs = Date.now() + (Date.now() - startedAtMs) + leadMs;
    const skippedMs = entries[0]![1] - graceMs - firstExpiryMs;
    for (const step of chunks(entries, KEYS_PER_STEP)) {
      await Promise.all(step.map(([key, atMs]) => redis.pexpireat(key, atMs - skippedMs)));
    }
    return entries.map(([, atMs]) => ({ atMs: atMs - skippedMs - graceMs }));
  } finally {
    redis.disconnect();
  }
}
