import { emptyHold, type Hold, whileHolding } from '../lock/hold.js';
import { defineLock, type Lock, type NamedLockPolicy } from '../lock/lock.options.js';
import type { Locks, LockStats } from '../lock/locks.js';
import type { Public } from './public.js';

/** Grants every lock at once, whatever its name and whoever else has it. */
export class TestLocks implements Public<Locks> {
  withLock<T>(
    _lock: string | NamedLockPolicy,
    _key: string,
    work: (signal: AbortSignal) => T | Promise<T>,
  ): Promise<T> {
    return whileHolding(emptyHold(), work);
  }

  named(name: string): Lock {
    return defineLock({ name });
  }

  acquire(): Promise<Hold> {
    return Promise.resolve(emptyHold());
  }

  stats(): Record<string, LockStats> {
    return {};
  }

  close(): Promise<void> {
    return Promise.resolve();
  }
}
