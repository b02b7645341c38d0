import type { Clock } from '../../support/clock.js';
import { OriginUnavailableException } from './origin-unavailable.exception.js';

/**
 * A lane lets later arrivals from other lanes pass for `yieldMs`, and no longer: the rebuild of a
 * Bloom filter must get through the very flood that it would stop.
 */
const LANES = {
  miss: { yieldMs: 0, maxWaitMs: 400 },
  uncached: { yieldMs: 250, maxWaitMs: 400 },
  background: { yieldMs: 250, maxWaitMs: 3000 },
};
const MAX_WAITING_PER_LANE = 256;
/** Unused rate is saved up for this long, which bounds how far any one second can overshoot. */
const BURST_MS = 50;

export type Lane = keyof typeof LANES;

interface Waiter {
  turnAt: number;
  admit(): void;
}

/** A short queue in front of a fixed number of slots, which open at a bounded rate. */
export class Admission {
  running = 0;
  private readonly queues: Record<Lane, Set<Waiter>> = {
    miss: new Set(),
    uncached: new Set(),
    background: new Set(),
  };
  /** When the rate next allows a query, if no time was saved up. */
  private nextAt = -Infinity;
  private wakeUp: NodeJS.Timeout | undefined;

  constructor(
    private readonly slots: number,
    private readonly perSecond: () => number,
    private readonly clock: Clock,
  ) {}

  get waiting(): number {
    return Object.values(this.queues).reduce((sum, queue) => sum + queue.size, 0);
  }

  /** Resolves with a slot, which the caller must `leave`. Rejects when the wait is too long. */
  enter(lane: Lane): Promise<void> {
    const queue = this.queues[lane];
    return new Promise((resolve, reject) => {
      const refuse = (): void => reject(new OriginUnavailableException('origin-busy'));
      if (queue.size >= MAX_WAITING_PER_LANE) return refuse();
      const timer = setTimeout(() => queue.delete(waiter) && refuse(), LANES[lane].maxWaitMs);
      const waiter: Waiter = {
        turnAt: this.clock.now() + LANES[lane].yieldMs,
        admit: () => {
          queue.delete(waiter);
          clearTimeout(timer);
          resolve();
        },
      };
      queue.add(waiter);
      this.admitWaiters();
    });
  }

  leave(): void {
    this.running--;
    this.admitWaiters();
  }

  private admitWaiters(): void {
    clearTimeout(this.wakeUp);
    for (let next = this.first(); next && this.running < this.slots; next = this.first()) {
      const now = this.clock.now();
      if (now < this.nextAt) {
        this.wakeUp = setTimeout(() => this.admitWaiters(), Math.ceil(this.nextAt - now));
        return;
      }
      this.nextAt = Math.max(this.nextAt, now - BURST_MS) + 1000 / this.perSecond();
      this.running++;
      next.admit();
    }
  }

  private first(): Waiter | undefined {
    let first: Waiter | undefined;
    for (const [head] of Object.values(this.queues)) {
      if (head && (!first || head.turnAt < first.turnAt)) first = head;
    }
    return first;
  }
}
