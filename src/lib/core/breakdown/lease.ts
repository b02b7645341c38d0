import { randomUUID } from 'node:crypto';
import type { RedisConnection } from '../../stores/redis/redis-connection.js';
import { Script } from '../../stores/redis/script.js';
import type { Clock } from '../../support/clock.js';
import type { Switches } from '../../support/defences.js';
import type { Memory, Shelf } from '../copies/memory.js';
import type { CacheSettings } from '../../caches/cache.definition.js';
import type { Copy } from '../copies/copy.js';
import { encodeEntry } from '../copies/entry-format.js';
import { CURRENT_VALUE, type EntryKeys, entryKeys } from '../copies/entry-keys.js';

/** How long a lease lasts. It expires only if its holder dies, because a slow load renews it. */
const LEASE_MS = 2000;

const TAKE = new Script<0 | 1>(`
-- KEYS: entry, absent marker, lease. ARGV: the fill that the reader saw, token, lease ms
${CURRENT_VALUE}
-- Someone filled the entry and gave the lease back after the reader missed.
if string.match(currentValue(1), '^[0-9a-f]*') ~= ARGV[1] then return 0 end
-- A lease without a TTL is not ours, and would never end.
if redis.call('PTTL', KEYS[3]) == -1 then redis.call('DEL', KEYS[3]) end
return redis.call('SET', KEYS[3], ARGV[2], 'NX', 'PX', ARGV[3]) and 1 or 0`);

const FILL = new Script<0 | 1>(`
-- KEYS: entry, absent marker, lease. ARGV: token or '' for no check, 1 or 2 for the key, value, ms
if ARGV[1] ~= '' and redis.call('GET', KEYS[3]) ~= ARGV[1] then return 0 end
redis.call('DEL', unpack(KEYS))
redis.call('SET', KEYS[tonumber(ARGV[2])], ARGV[3], 'PX', ARGV[4])
return 1`);

const RENEW = new Script<0 | 1>(`
-- KEYS: entry, absent marker, lease. ARGV: token, lease ms
if redis.call('GET', KEYS[3]) ~= ARGV[1] then return 0 end
return redis.call('PEXPIRE', KEYS[3], ARGV[2])`);

const GIVE_BACK = new Script<0 | 1>(`
-- KEYS: entry, absent marker, lease. ARGV: token, 1 to remove the entry as well
if redis.call('GET', KEYS[3]) ~= ARGV[1] then return 0 end
redis.call('DEL', unpack(KEYS, ARGV[2] == '1' and 1 or 3))
return 1`);

/** The right to store one key, once. */
export interface Lease {
  kind: 'granted';
  key: string;
  keys: EntryKeys;
  token: string;
}

export type Claim = Lease | { kind: 'taken' } | { kind: 'unavailable' };
export type Fill = 'stored' | 'refused' | 'not-stored';

/**
 * Leases, after Nishtala et al., "Scaling Memcache at Facebook". One reader at a time holds a key's
 * lease, which stops the stampede. An invalidation deletes it, which stops the stale refill:
 *
 *     reader: take lease, read v1 ........................... store v1? The lease is gone.
 *     writer:                     commit v2, delete entry and lease
 *
 * The delete can be lost, and a trigger cannot send one. The old value is then stored, but its stamp
 * is older than the write, so it fails the check in `changes/freshness.ts`.
 */
export class Leases {
  fillsRefused = 0;
  private readonly checksToken: boolean;
  private readonly ownQueries: Shelf<number>;

  constructor(
    private readonly redis: RedisConnection,
    private readonly settings: Pick<CacheSettings, 'tagsOf'>,
    private readonly entriesName: () => string,
    private readonly clock: Clock,
    switches: Switches,
    memory: Memory,
  ) {
    this.ownQueries = memory.shelf({ maxItems: 1000 });
    this.checksToken = switches.isOn('leaseCheck');
  }

  /** Grants the lease if it is free and the entry is still the one that the reader saw. */
  async take(key: string, seenFill: string): Promise<Claim> {
    const token = randomUUID().replaceAll('-', '');
    const keys = entryKeys(this.redis, this.entriesName(), key);
    try {
      const granted = await this.redis.eval(TAKE, keys, [seenFill, token, LEASE_MS]);
      return granted ? { kind: 'granted', key, keys, token } : { kind: 'taken' };
    } catch {
      return { kind: 'unavailable' };
    }
  }

  /** Keeps the lease while a load runs, however long that takes. */
  async holding<T>(lease: Lease | undefined, loading: Promise<T>): Promise<T> {
    if (!lease) return loading;
    const renew = (): void =>
      void this.redis.eval(RENEW, lease.keys, [lease.token, LEASE_MS]).catch(() => undefined);
    const renewal = setInterval(renew, LEASE_MS / 2).unref();
    try {
      return await loading;
    } finally {
      clearInterval(renewal);
    }
  }

  async fill({ key, keys, token }: Lease, copy: Copy): Promise<Fill> {
    const { content, freshUntil, usableUntil, stamp, queriedAt } = copy;
    this.ownQueries.set(token, queriedAt);
    const graceMs = Math.round(usableUntil - freshUntil);
    // The first tags are those of the key, which every reader knows.
    const tags = copy.tags.slice(this.settings.tagsOf(key).length);
    const args = [
      this.checksToken ? token : '',
      content.kind === 'found' ? 1 : 2,
      encodeEntry({ fill: token, stamp, graceMs, content, tags }),
      Math.max(1, Math.ceil(usableUntil - this.clock.now())),
    ];
    try {
      if (await this.redis.eval(FILL, keys, args)) return 'stored';
    } catch {
      return 'not-stored';
    }
    this.fillsRefused++;
    return 'refused';
  }

  /**
   * Gives the time at which this instance began an entry's query, if it stored that entry recently.
   * Right after this instance writes a key, only such entries can be proved to include the write.
   */
  queriedAt(fill: string): number {
    return this.ownQueries.peek(fill) ?? -Infinity;
  }

  /**
   * Releases the lease, so that the next reader need not wait. If this fails, the lease expires.
   */
  async giveBack({ keys, token }: Lease, entry: 'keep entry' | 'remove entry'): Promise<void> {
    const args = [token, entry === 'keep entry' ? 0 : 1];
    await this.redis.eval(GIVE_BACK, keys, args).catch(() => undefined);
  }
}
