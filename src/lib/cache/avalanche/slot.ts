import { Turns } from '../../support/turns.js';

/**
 * A load's place at the gate. A load that reads another cache lends its place to that read's query.
 * Otherwise the loads could hold every place, and each would wait for one more.
 */
export class Slot {
  /** False once the load and all that it lent the slot to have ended. */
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
