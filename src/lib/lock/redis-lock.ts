// A lock is one key in Redis. It is set only if it does not exist, and holds a random token. It
// expires by itself, so a holder that dies does not block the others for good. Renewal and release
// compare the token first, so a holder whose key has expired cannot touch its successor's lock.
import Redlock, { ExecutionError, ResourceLockedError, type Lock as RedlockLock } from 'redlock';
import type { RedisClient } from '../stores/redis/link.js';
import type { RedisConnection } from '../stores/redis/redis-connection.js';

/**
 * `taken`: Redis answered, and the key is not ours. `unavailable`: Redis is unreachable or full.
 */
export type LockFailure = { kind: 'taken' } | { kind: 'unavailable'; cause: unknown };

/** A key that we have set. */
export interface RedisLock {
  kind: 'locked';
  renew(): Promise<{ kind: 'renewed' } | LockFailure>;
  /** Deletes the key if the token is still there. Never rejects: the key expires anyway. */
  release(): Promise<void>;
}

// redlock's own script renews with SET, which a full Redis refuses.
const RENEW = `
-- KEYS: the lock. ARGV: token, ttlMs.
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('PEXPIRE', KEYS[1], ARGV[2])`;

/**
 * This is the only file that imports redlock, because a host app cannot resolve redlock's types.
 */
export class RedisLocks {
  private readonly redlock: Redlock;

  constructor(redis: RedisConnection) {
    // redlock calls only these two commands. Sending them through `redis.run` gives them its
    // deadline and circuit breaker.
    const client = {
      evalsha: (sha: string, keyCount: number, args: string[]) =>
        redis
          .run((connected) => connected.evalsha(sha, keyCount, ...args).catch(keepNoScript))
          .then((reply) => (reply instanceof Error ? Promise.reject(reply) : reply)),
      eval: (lua: string, keyCount: number, args: string[]) =>
        redis.run((connected) => connected.eval(lua, keyCount, ...args)),
    } as unknown as RedisClient;
    // redlock would count a lock's lifetime from before its retries, so our callers retry instead.
    this.redlock = new Redlock([client], { retryCount: 0 }, { extendScript: () => RENEW });
  }

  tryLock(key: string, ttlMs: number): Promise<RedisLock | LockFailure> {
    return this.redlock.acquire([key], ttlMs).then((lock) => toRedisLock(lock, ttlMs), toFailure);
  }
}

/** redlock answers NOSCRIPT by sending the script, so it must not be logged as a refusal. */
function keepNoScript(error: Error): Error {
  if (error.message.startsWith('NOSCRIPT')) return error;
  throw error;
}

function toRedisLock(first: RedlockLock, ttlMs: number): RedisLock {
  let lock = first;
  return {
    kind: 'locked',
    async renew() {
      try {
        lock = await lock.extend(ttlMs);
        return { kind: 'renewed' };
      } catch (error) {
        return toFailure(error);
      }
    },
    async release() {
      await lock.release().catch(() => undefined);
    },
  };
}

/** redlock throws the same error for every failure. The reason is in each server's "vote". */
async function toFailure(error: unknown): Promise<LockFailure> {
  if (!(error instanceof ExecutionError)) return { kind: 'unavailable', cause: error };
  const votes = await error.attempts[0];
  // There is no vote when redlock declines to renew a lock that has already expired.
  if (!votes) return { kind: 'taken' };
  const [cause] = votes.votesAgainst.values();
  return cause instanceof ResourceLockedError ? { kind: 'taken' } : { kind: 'unavailable', cause };
}
