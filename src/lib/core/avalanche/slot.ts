import { Turns } from '../../support/turns.js';

/**
 * A load's slot at the gate. A load that reads another cache lends its slot to that read's query.
 * Otherwise such loads could hold every slot while each waits for a second one: a deadlock.
 */
export class Slot {
  /** False once the load, and every query that borrowed the slot, has ended. */
  isHeld = true;
  private readonly borrowers = new Turns();

  /** The borrowers take turns, since one slot stands for one connection. */
  lend<T>(query: () => Promise<T>): Promise<T> {
    return this.borrowers.take(query);
  }

  /** Call it when the load has ended. A borrower that the load gave up on may still be running. */
  async release(): Promise<void> {
    await this.borrowers.allDone();
    this.isHeld = false;
  }
}
