import type { Clock } from './clock.js';
import { startTimer } from './deadline.js';

export interface QueueRules {
  /** For this long after it arrives, a waiter lets later arrivals in other queues go first. */
  yieldMs: number;
  maxWaitMs: number;
  maxWaiting: number;
  /** Its work counts towards the rate, but takes no slot, and so must not `leave`. */
  needsNoSlot?: true;
}

interface Waiter {
  turnAt: number;
  slots: 0 | 1;
  settle(result: 'admitted' | 'refused'): void;
}

/**
 * Admits work to a fixed number of slots at a limited rate, with a short queue for each kind of work.
 * cockatiel's bulkhead is not used, because it cannot limit the wait, and its queue stalls at an
 * entry that was cancelled.
 */
export class Admission<Queue extends string> {
  running = 0;
  private readonly queues = new Map<Queue, Set<Waiter>>();
  /** When the rate next allows a query, if no time was saved up. */
  private nextAt = -Infinity;
  private wakeUp: NodeJS.Timeout | undefined;

  constructor(
    private readonly rules: Record<Queue, QueueRules>,
    private readonly slots: number,
    private readonly clock: Clock,
    private readonly perSecond: () => number = () => Infinity,
    /** Unused rate is saved up for this long, which bounds how far any one second can overshoot. */
    private readonly burstMs = 50,
  ) {}

  get waiting(): number {
    return [...this.queues.values()].reduce((sum, queue) => sum + queue.size, 0);
  }

  /** Like `enter`, if that need not wait. It spares the usual query a timer and a promise. */
  enterAtOnce(name: Queue): boolean {
    const slots = this.rules[name].needsNoSlot ? 0 : 1;
    const now = this.clock.now();
    if (now < this.nextAt || this.running + slots > this.slots || this.first()) return false;
    this.admit(slots, now);
    return true;
  }

  /**
   * Whoever is admitted holds a slot, and must `leave`. A waiter with no limit on its wait is never
   * refused, however long the queue is.
   */
  enter(name: Queue, maxWaitMs = this.rules[name].maxWaitMs): Promise<'admitted' | 'refused'> {
    const { yieldMs, maxWaiting, needsNoSlot } = this.rules[name];
    const queue = this.queues.get(name) ?? new Set();
    this.queues.set(name, queue);
    if (queue.size >= maxWaiting && maxWaitMs < Infinity) return Promise.resolve('refused');
    return new Promise((resolve) => {
      const timer = startTimer(() => waiter.settle('refused'), maxWaitMs);
      const waiter: Waiter = {
        turnAt: this.clock.now() + yieldMs,
        slots: needsNoSlot ? 0 : 1,
        settle: (result) => {
          queue.delete(waiter);
          clearTimeout(timer);
          resolve(result);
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
    for (let next = this.first(); next; next = this.first()) {
      const now = this.clock.now();
      if (now < this.nextAt) {
        this.wakeUp = setTimeout(() => this.admitWaiters(), Math.ceil(this.nextAt - now));
        return;
      }
      this.admit(next.slots, now);
      next.settle('admitted');
    }
  }

  private admit(slots: number, now: number): void {
    this.nextAt = Math.max(this.nextAt, now - this.burstMs) + 1000 / this.perSecond();
    this.running += slots;
  }

  /** Gives the waiter whose turn is next, among those for which there is room. */
  private first(): Waiter | undefined {
    let first: Waiter | undefined;
    for (const [head] of this.queues.values()) {
      if (!head || this.running + head.slots > this.slots) continue;
      if (!first || head.turnAt < first.turnAt) first = head;
    }
    return first;
  }
}
