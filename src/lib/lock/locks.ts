import { setTimeout as sleep } from 'node:timers/promises';
import { HttpStatus } from '@nestjs/common';
import type { RedisConnection } from '../stores/redis/redis-connection.js';
import { BreakwaterException } from '../support/breakwater.exception.js';
import type { Clock } from '../support/clock.js';
import type { Switches } from '../support/defences.js';
import { digitsOf } from '../support/key-text.js';
import { StateLog } from '../support/logs.js';
import { Step } from '../support/tracing/step.js';
import { emptyHold, type Hold, RenewedHold, RETRY_AFTER_SECONDS, whileHolding } from './hold.js';
import { defineLock, type Lock, type LockOptions, type NamedLockPolicy } from './lock.options.js';
import { type RedisLock, RedisLocks } from './redis-lock.js';

const FIRST_PAUSE_MS = 5;
const LONGEST_PAUSE_MS = 80;
/** New callers may join a shared hold for this long. After that, other instances get their chance. */
const JOINING_MS = 50;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** `held` is the current number. The others are totals since the app started. */
export interface LockStats {
  held: number;
  acquired: number;
  /** Gave up waiting for another holder. */
  busy: number;
  /** Redis was gone or full, and the work was refused. */
  unavailable: number;
  /** Redis was gone or full, and the work went ahead. */
  unlocked: number;
  /** Expired, or reached the maximum hold, before the work ended. */
  lost: number;
}

/**
 * Locks shared by every instance on one Redis. They avoid duplicate work, but they cannot protect
 * data, because a lock can expire while its holder is still running.
 */
export class Locks {
  private readonly declared = new Map<string, Lock>();
  private readonly counters = new Map<string, LockStats>();
  private readonly holds = new Set<RenewedHold>();
  private readonly store: RedisLocks;
  private readonly shared: SharedHolds;
  private readonly logger = new StateLog('Locks');
  private readonly lossLog = new StateLog('Locks');
  private closed = false;

  constructor(
    options: LockOptions,
    private readonly redis: RedisConnection,
    private readonly clock: Clock,
    private readonly switches: Switches,
  ) {
    this.store = new RedisLocks(redis);
    this.shared = new SharedHolds(clock);
    for (const [name, policy] of Object.entries(options.locks)) {
      this.declared.set(name, defineLock({ ...policy, name }));
      this.countersOf(name);
    }
  }

  /**
   * Runs `work` while holding the lock for `key`. `lock` is either the name of a lock declared in
   * `LockModule`, or a policy. If the lock cannot be taken, this rejects with `lock-busy` or
   * `lock-unavailable`, and `work` does not run. Otherwise it resolves or rejects as `work` does.
   */
  async withLock<T>(
    lock: string | NamedLockPolicy,
    key: string,
    work: (signal: AbortSignal) => T | Promise<T>,
  ): Promise<T> {
    const defined = typeof lock === 'string' ? this.named(lock, 'withLock()') : defineLock(lock);
    return whileHolding(await this.acquire(defined, key), work);
  }

  /** A declared lock. `user` says in the error who asked for it. */
  named(name: string, user: string): Lock {
    const lock = this.declared.get(name);
    if (lock) return lock;
    const known = [...this.declared.keys()].join(', ') || 'none';
    throw new Error(
      `${user} names the lock "${name}". Add it to \`locks\` in LockModule.forRoot() (declared: ${known}).`,
    );
  }

  /** The caller must release what it gets. `withLock()` does that. */
  async acquire(lock: Lock, key: string): Promise<Hold> {
    // Switching locks off affects only declared locks. An undeclared lock may elect a leader, and
    // without it every instance would lead.
    if (!this.switches.isOn('lock') && this.declared.has(lock.name)) return emptyHold();
    // `7` and `007` name one row, and so does a UUID in either case. For other text, the column's
    // collation decides.
    const spelling = digitsOf(key) ?? (UUID.test(key) ? key.toLowerCase() : key);
    return Step.time('lock', () => this.takeOrRefuse(lock, spelling));
  }

  /** By lock name, never by key. */
  stats(): Record<string, LockStats> {
    return structuredClone(Object.fromEntries(this.counters));
  }

  /** Aborts every holder's signal and releases its lock, so that no other instance has to wait. */
  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.holds].map((hold) => hold.release('shutdown')));
  }

  private async takeOrRefuse(lock: Lock, key: string): Promise<Hold> {
    const take = (): Promise<Hold | undefined> => this.waitFor(lock, key);
    const isShared = lock.holder === 'instance';
    const hold = await (isShared ? this.shared.join(`${lock.name}:${key}`, take) : take());
    if (hold) return hold;
    this.countersOf(lock.name).busy++;
    throw lockBusy(lock.name);
  }

  /** Gives nothing if someone else still holds the lock after `waitMs`. */
  private async waitFor(lock: Lock, key: string): Promise<Hold | undefined> {
    const redisKey = this.redis.key('lock', `${lock.name}:${key}`);
    const giveUpAt = this.clock.now() + lock.waitMs;
    // For a shared lock, each instance has only one waiter, and it does not back off. If it did,
    // newer waiters would retry more often and always win.
    const longestPauseMs = lock.holder === 'instance' ? FIRST_PAUSE_MS : LONGEST_PAUSE_MS;

    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 2, longestPauseMs)) {
      const askedAt = this.clock.now();
      const attempt = await this.store.tryLock(redisKey, lock.ttlMs);
      if (this.closed) {
        if (attempt.kind === 'locked') await attempt.release();
        throw lockUnavailable(lock.name);
      }
      if (attempt.kind === 'locked') return this.startHold(lock, attempt, askedAt);
      if (attempt.kind === 'unavailable') return this.withoutRedis(lock, attempt.cause);

      const leftMs = giveUpAt - this.clock.now();
      if (leftMs <= 0) return undefined;
      // The jitter keeps waiters that arrived together from retrying together.
      await sleep(Math.min(leftMs, pauseMs * (0.5 + Math.random())));
    }
  }

  private startHold(lock: Lock, inRedis: RedisLock, askedAt: number): Hold {
    this.logger.working('Locks can be taken again');
    const counters = this.countersOf(lock.name);
    const hold = new RenewedHold(lock, inRedis, askedAt, this.clock);
    void hold.ended.then((ending) => {
      this.holds.delete(hold);
      counters.held--;
      if (ending === 'released') this.lossLog.working('Work ends within its lock again');
      if (ending !== 'expired' && ending !== 'overdue') return;
      counters.lost++;
      this.lossLog.broken(`Work outlived its ${lock.name} lock (${ending})`);
    });
    this.holds.add(hold);
    counters.held++;
    counters.acquired++;
    return hold;
  }

  private withoutRedis(lock: Lock, cause: unknown): Hold {
    this.logger.broken('Locks cannot be taken', cause);
    const counters = this.countersOf(lock.name);
    if (lock.withoutRedis === 'refuse') {
      counters.unavailable++;
      throw lockUnavailable(lock.name, cause);
    }
    counters.unlocked++;
    return emptyHold();
  }

  private countersOf(name: string): LockStats {
    let counters = this.counters.get(name);
    if (!counters) {
      counters = { held: 0, acquired: 0, busy: 0, unavailable: 0, unlocked: 0, lost: 0 };
      this.counters.set(name, counters);
    }
    return counters;
  }
}

/** Gives nothing if the lock stayed busy. */
type Take = () => Promise<Hold | undefined>;

interface Share {
  taking: ReturnType<Take>;
  callers: number;
  /** Missing while the lock is being waited for. */
  takenAt?: number;
}

/**
 * For `holder: 'instance'`. The first caller takes the lock from Redis, callers on this instance
 * that arrive soon afterwards share it, and the last one to finish releases it.
 */
class SharedHolds {
  private readonly newest = new Map<string, Share>();

  constructor(private readonly clock: Clock) {}

  async join(key: string, take: Take): Promise<Hold | undefined> {
    const share = this.openShare(key) ?? this.start(key, take);
    share.callers++;
    const hold = await share.taking;
    if (!hold) return undefined;
    let leaving: Promise<void> | undefined;
    return { signal: hold.signal, release: () => (leaving ??= this.leave(key, share, hold)) };
  }

  private openShare(key: string): Share | undefined {
    const share = this.newest.get(key);
    const isOver = share?.takenAt !== undefined && this.clock.now() - share.takenAt > JOINING_MS;
    return isOver ? undefined : share;
  }

  private start(key: string, take: Take): Share {
    const share: Share = { taking: take(), callers: 0 };
    this.newest.set(key, share);
    share.taking.then(
      (hold) => (hold ? (share.takenAt = this.clock.now()) : this.close(key, share)),
      () => this.close(key, share),
    );
    return share;
  }

  private async leave(key: string, share: Share, hold: Hold): Promise<void> {
    if (--share.callers > 0) return;
    this.close(key, share);
    await hold.release();
  }

  private close(key: string, share: Share): void {
    if (this.newest.get(key) === share) this.newest.delete(key);
  }
}

function lockBusy(name: string): BreakwaterException {
  const message = `Another request holds the ${name} lock. Try again shortly.`;
  return new BreakwaterException(HttpStatus.CONFLICT, 'lock-busy', message, RETRY_AFTER_SECONDS);
}

function lockUnavailable(name: string, cause?: unknown): BreakwaterException {
  const status = HttpStatus.SERVICE_UNAVAILABLE;
  const message = `The ${name} lock cannot be taken right now.`;
  return new BreakwaterException(status, 'lock-unavailable', message, RETRY_AFTER_SECONDS, cause);
}
