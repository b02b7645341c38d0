import { Admission } from '../support/admission.js';
import type { Clock } from '../support/clock.js';
import { RowQueues, type Leave } from './row-queues.js';

/** For the rows and the slot together. */
const MAX_WAIT_MS = 5000;
const LANES = { write: { yieldMs: 0, maxWaitMs: MAX_WAIT_MS, maxWaiting: 1000 } };

/**
 * The places for transactions in the pool. Writes to one row first queue for that row, here. In
 * MySQL they would wait just the same, but each would hold a slot that other rows need.
 */
export class WriteSlots {
  private readonly slots: Admission<'write'>;
  private readonly rows = new RowQueues();

  constructor(
    count: number,
    private readonly clock: Clock,
  ) {
    this.slots = new Admission(LANES, count, clock);
  }

  /** Gives the way to leave, or nothing if the queue is full or the wait was too long. */
  async enter(rows: readonly string[]): Promise<Leave | undefined> {
    const giveUpAt = this.clock.now() + MAX_WAIT_MS;
    const leaveRows = await this.rows.enter(rows, MAX_WAIT_MS);
    if (!leaveRows) return undefined;
    if ((await this.slots.enter('write', Math.max(1, giveUpAt - this.clock.now()))) === 'refused') {
      leaveRows();
      return undefined;
    }
    return () => {
      this.slots.leave();
      leaveRows();
    };
  }
}
