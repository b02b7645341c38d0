import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { BatchedScript } from '../../stores/redis/batched-script.js';
import { Script } from '../../stores/redis/script.js';
import { withDeadline } from '../../support/deadline.js';
import { OnceLog } from '../../support/logs.js';
import { kindOf } from '../../support/tracing/step.js';
import type { Copy } from '../copies/copy.js';
import { CURRENT_VALUE, type Entries, type EntryKeys } from '../copies/entries.js';
import { NotCacheable } from '../errors.js';
import type { Read } from '../read-request.js';
import type { ReadSettings } from '../settings.js';
import type { Shared } from '../shared.js';
import type { Flight } from './single-flight.js';

/** How long a lease lasts. It expires only if its holder dies, because a slow load renews it. */
const LEASE_MS = 2000;
/**
 * A reader waits for another instance's load for this share of its deadline, or for 300 ms if it
 * has none. After that, each instance runs the query itself.
 */
const WAIT_SHARE = 3 / 7;
const WAIT_MS = 300;
/** A reader waits for Redis to store its value, but only until this long before its deadline. */
const FILL_MARGIN_MS = 20;

const TAKE = new BatchedScript<0 | 1>(`
-- KEYS: entry, absent marker, lease. ARGV: the fill id that the reader saw, token, lease ms
${CURRENT_VALUE}
-- Someone filled the entry and gave the lease back after the reader missed.
if string.match(currentValue(), '^[0-9a-f]*') ~= ARGV[1] then return 0 end
-- A lease without a TTL is not ours, and would never end.
if redis.call('PTTL', KEYS[3]) == -1 then redis.call('DEL', KEYS[3]) end
return redis.call('SET', KEYS[3], ARGV[2], 'NX', 'PX', ARGV[3]) and 1 or 0`);

const FILL = new BatchedScript<0 | 1>(`
-- KEYS: entry, absent marker, lease. ARGV: token, 1 or 2 for the key, value, ms
-- The token is '' only in an experiment that has switched off the defence leaseCheck.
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
  keys: EntryKeys;
  token: string;
}

/**
 * `refused`: the lease was gone. `unwanted`: there was nothing to store. `not-stored` also stands
 * for a fill that its reader does not wait for.
 */
export type FillResult = 'stored' | 'refused' | 'not-stored' | 'unwanted';

/**
 * Leases, after Nishtala et al., "Scaling Memcache at Facebook". One reader at a time holds a key's
 * lease, which stops the stampede. An invalidation deletes it, which stops the stale refill:
 *
 *     reader: take lease, read v1 ........................... store v1? The lease is gone.
 *     writer:                     commit v2, delete entry and lease
 *
 * The delete can be lost, and a trigger cannot send one. The old value is then stored, but its stamp
 * is older than the write, so it fails the check in `log/freshness.ts`.
 */
export class Leases {
  readonly counts = { leaseWaits: 0, fillsRefused: 0 };
  private readonly logger = new OnceLog('Cache');

  constructor(
    private readonly settings: ReadSettings,
    private readonly entries: Entries,
    private readonly shared: Shared,
  ) {}

  /** Grants the lease if it is free and the entry is still the one that the reader saw. `taken` means that another reader was first. */
  take(
    { id, trace }: Read,
    seenFillId: string,
  ): Promise<Lease | { kind: 'taken' | 'unavailable' }> {
    const token = randomUUID().replaceAll('-', '');
    const keys = this.entries.keysOf(id);
    const take = (): ReturnType<Leases['take']> =>
      this.shared.redis.evalInBatch(TAKE, keys, [seenFillId, token, LEASE_MS]).then(
        (granted) => (granted ? { kind: 'granted', keys, token } : { kind: 'taken' }),
        () => ({ kind: 'unavailable' }),
      );
    return trace.time('lease', take, kindOf);
  }

  /** Gives the holder of the lease some time to fill. False if the reader should load instead. */
  async wait({ reader, trace }: Read, flight: Flight, waits: number): Promise<boolean> {
    const { timeoutMs } = this.settings;
    const { clock, freshness } = this.shared;
    const waitMs = timeoutMs === Infinity ? WAIT_MS : timeoutMs * WAIT_SHARE;
    // If an earlier flight of this instance has used up the wait, the load is a slow one.
    const leftMs = Math.min(reader.at, flight.firstBeganAt) + waitMs - clock.now();
    const { tags } = flight.lookup?.copy ?? flight.began;
    if (!flight.waitsForLease || leftMs <= 0 || !freshness.acceptsOthersLoad(tags, reader)) {
      return false;
    }
    if (waits === 0) this.counts.leaseWaits++;
    await trace.time('lease-wait', () => sleep(Math.min(5 * 2 ** waits, 200, leftMs)));
    return true;
  }

  /** Keeps the lease while a load runs, however long that takes. Gives it back if the load fails. */
  holding<T>(lease: Lease | undefined, loading: Promise<T>): Promise<T> {
    if (!lease) return loading;
    const { redis } = this.shared;
    const renew = (): void =>
      void redis.eval(RENEW, lease.keys, [lease.token, LEASE_MS]).catch(() => undefined);
    const renewal = setInterval(renew, LEASE_MS / 2).unref();
    loading.then(
      () => clearInterval(renewal),
      (error: unknown) => {
        clearInterval(renewal);
        // If the new value cannot be cached, nothing will replace the old entry. Remove that entry,
        // or it would be served until its grace period ends.
        void this.giveBack(lease, error instanceof NotCacheable ? 'remove entry' : 'keep entry');
      },
    );
    return loading;
  }

  /** Stores the copy if the lease is still ours, and ends the lease. It never rejects. */
  fill(read: Read, lease: Lease | undefined, copy: Copy | undefined): Promise<FillResult> {
    const store = (): Promise<FillResult> => this.store(read.id, lease, copy);
    if (!read.background && !this.settings.waitsForFill) {
      void store();
      return Promise.resolve('not-stored');
    }
    const filling = read.trace.time('fill', store, String);
    if (read.background) return filling;
    const endsAt = read.reader.at + this.settings.timeoutMs - FILL_MARGIN_MS;
    const leftMs = Math.max(1, Math.round(endsAt - this.shared.clock.now()));
    return withDeadline(filling, leftMs, 'The fill').catch(() => 'not-stored');
  }

  /** Releases the lease, so that the next reader need not wait. If this fails, the lease expires. */
  async giveBack(lease: Lease | undefined, entry: 'keep entry' | 'remove entry'): Promise<void> {
    if (!lease) return;
    const args = [lease.token, entry === 'keep entry' ? 0 : 1];
    await this.shared.redis.eval(GIVE_BACK, lease.keys, args).catch(() => undefined);
  }

  private async store(
    id: string,
    lease: Lease | undefined,
    copy: Copy | undefined,
  ): Promise<FillResult> {
    if (!copy || !this.fitsInRedis(copy) || !lease) {
      await this.giveBack(lease, 'remove entry');
      return copy ? 'not-stored' : 'unwanted';
    }
    const { redis, clock, switches } = this.shared;
    const args = [
      switches.isOn('leaseCheck') ? lease.token : '',
      copy.content.kind === 'found' ? 1 : 2,
      this.entries.textOf(id, lease.token, copy),
      Math.max(1, Math.ceil(copy.usableUntil - clock.now())),
    ];
    try {
      if (await redis.evalInBatch(FILL, lease.keys, args)) return 'stored';
    } catch {
      return 'not-stored';
    }
    this.counts.fillsRefused++;
    return 'refused';
  }

  /** A very large command would time out, and that drops the Redis connection of every cache. */
  private fitsInRedis({ content }: Copy): boolean {
    const { name, maxEntryBytes } = this.settings;
    if (content.kind === 'absent' || Buffer.byteLength(content.body) <= maxEntryBytes) return true;
    this.logger.warn(
      `A value of "${name}" is larger than its maxEntryBytes (${maxEntryBytes}), so it is not ` +
        'stored in Redis. Each instance keeps its own copy, if that fits in localMaxBytes.',
    );
    return false;
  }
}
