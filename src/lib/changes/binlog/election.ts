import type { NamedLockPolicy } from '../../lock/lock.options.js';
import type { Locks } from '../../lock/locks.js';
import { BreakwaterException } from '../../support/breakwater.exception.js';
import type { Trust } from '../trust.js';

const LOCK = {
  name: 'binlog',
  ttlMs: 2000,
  waitMs: 0,
  maxHoldMs: Infinity,
} satisfies NamedLockPolicy;
const UNELECTED_TERM_MS = 5000;

/** Picks the one instance that follows the log. Two at once only repeat each other's work. */
export class Election {
  won = false;

  constructor(
    private readonly locks: Locks,
    private readonly trust: Trust,
    private readonly feed: string,
  ) {}

  /** Runs `lead` if this instance wins, and tells it when its term is ending. */
  async stand(stopping: AbortSignal, lead: (ending: AbortSignal) => Promise<void>): Promise<void> {
    const serve = async (term: AbortSignal): Promise<void> => {
      this.won = true;
      await lead(AbortSignal.any([term, stopping])).finally(() => (this.won = false));
    };
    try {
      await this.locks.withLock(LOCK, this.feed, serve);
    } catch (error) {
      if (!(error instanceof BreakwaterException)) throw error;
      // A full Redis grants no lock, yet its entries are still served, so somebody has to lead.
      // One that is down can wait: nothing is trusted meanwhile, and the log keeps.
      if (error.code !== 'lock-unavailable' || !this.trust.current()) return;
      const term = new AbortController();
      const timer = setTimeout(() => term.abort(), UNELECTED_TERM_MS);
      await serve(term.signal).finally(() => clearTimeout(timer));
    }
  }
}
