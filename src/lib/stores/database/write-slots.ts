import { Admission } from '../../support/admission.js';
import type { Clock } from '../../support/clock.js';
import { RowQueues, type Leave } from './row-queues.js';

/**
 * Limits how many transactions use the pool at once. Writes to the same row first queue for that
 * row, in this process. In the database they would wait just as long, but each would hold a slot
 * that writes to other rows need.
 */
export class WriteSlots {
  private readonly slots: Admission<'write'>;
  private readonly rows = new RowQueues();

  /** `maxWaitMs` is the longest total wait, for the rows and for the slot. */
  constructor(
    count: number,
    private readonly maxWaitMs: number,
    private readonly clock: Clock,
  ) {
    this.slots = new Admission(
      { write: { yieldMs: 0, maxWaitMs, maxWaiting: 1000 } },
      count,
      clock,
    );
  }

  /**
   * Resolves to a function that frees the slot and the rows, or to undefined if a queue is full or
   * the wait was too long.
   */
  async enter(rows: readonly string[]): Promise<Leave | undefined> {
    const giveUpAt = this.clock.now() + this.maxWaitMs;
    const leaveRows = await this.rows.enter(rows, this.maxWaitMs);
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
