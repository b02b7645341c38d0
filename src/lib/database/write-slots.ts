import { Admission } from '../support/admission.js';
import type { Clock } from '../support/clock.js';

/** For the row and the slot together. */
const MAX_WAIT_MS = 5000;
const LANES = { write: { yieldMs: 0, maxWaitMs: MAX_WAIT_MS, maxWaiting: 1000 } };

type Leave = () => void;

/**
 * The places for transactions in the pool. Writes to one row first queue for that row, here. In
 * MySQL they would wait just the same, but each would hold a slot that other rows need.
 */
export class WriteSlots {
  private readonly slots: Admission<'write'>;
  private readonly rows = new Map<string, Admission<'write'>>();

  constructor(
    count: number,
    private readonly clock: Clock,
  ) {
    this.slots = new Admission(LANES, count, clock);
  }

  /** Gives the way to leave, or nothing if the queue is full or the wait was too long. */
  async enter(row?: string): Promise<Leave | undefined> {
    const giveUpAt = this.clock.now() + MAX_WAIT_MS;
    const leaveRow = row === undefined ? (): void => undefined : await this.enterRow(row);
    if (!leaveRow) return undefined;
    if ((await this.slots.enter('write', Math.max(1, giveUpAt - this.clock.now()))) === 'refused') {
      leaveRow();
      return undefined;
    }
    return () => {
      this.slots.leave();
      leaveRow();
    };
  }

  private async enterRow(row: string): Promise<Leave | undefined> {
    const queue = this.rows.get(row) ?? new Admission(LANES, 1, this.clock);
    this.rows.set(row, queue);
    if ((await queue.enter('write')) === 'refused') return undefined;
    return () => {
      queue.leave();
      if (queue.running === 0) this.rows.delete(row);
    };
  }
}
