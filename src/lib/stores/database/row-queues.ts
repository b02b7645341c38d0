import { startTimer } from '../../support/deadline.js';

/** A write that holds its rows for this long is probably waiting for another client's lock. */
const STUCK_AFTER_MS = 250;
const MAX_WAITING_PER_ROW = 1000;

export type Leave = () => void;

interface Waiter {
  rows: readonly string[];
  start(): void;
}

/**
 * Lets only one write at a time hold a row. A write waits in the queue of each of its rows, and
 * takes all its rows at once when it is first in every queue. It holds nothing while it waits, so
 * two writes cannot deadlock here.
 *
 * A row is "stuck" when its holder has run for `STUCK_AFTER_MS`. A write that waits for a stuck row
 * lets later writes overtake it in its other queues. Otherwise one locked row would block all the
 * other rows of the writes that wait for it, and the blockage would spread from there.
 */
export class RowQueues {
  private readonly queues = new Map<string, Set<Waiter>>();
  private readonly held = new Map<string, 'busy' | 'stuck'>();

  /**
   * Resolves to a function that frees the rows, or to undefined if a queue is full or the wait was
   * too long.
   */
  enter(rows: readonly string[], maxWaitMs: number): Promise<Leave | undefined> {
    if (rows.length === 0) return Promise.resolve(() => undefined);
    const isFull = (row: string): boolean =>
      (this.queues.get(row)?.size ?? 0) >= MAX_WAITING_PER_ROW;
    if (maxWaitMs < Infinity && rows.some(isFull)) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const giveUp = startTimer(() => {
        this.remove(waiter);
        resolve(undefined);
        this.startNext(rows);
      }, maxWaitMs);
      const waiter: Waiter = {
        rows,
        start: () => {
          clearTimeout(giveUp);
          this.remove(waiter);
          resolve(this.hold(rows));
        },
      };
      this.add(waiter);
      this.startNext(rows);
    });
  }

  private hold(rows: readonly string[]): Leave {
    for (const row of rows) this.held.set(row, 'busy');
    const stuck = setTimeout(() => {
      for (const row of rows) this.held.set(row, 'stuck');
      this.startNext(this.waitersFor(rows).flatMap((waiter) => waiter.rows));
    }, STUCK_AFTER_MS);
    return () => {
      clearTimeout(stuck);
      const reordered = this.held.get(rows[0]!) === 'stuck' ? this.sendBackLikelyStuck(rows) : [];
      for (const row of rows) this.held.delete(row);
      this.startNext([...rows, ...reordered]);
    };
  }

  private startNext(rows: Iterable<string>): void {
    // Each waiter is looked at once, since one may name a thousand rows.
    const passable = new Map<Waiter, boolean>();
    const nextFor = (row: string): Waiter | undefined => {
      if (this.held.has(row)) return undefined;
      for (const waiter of this.queues.get(row) ?? []) {
        if (!passable.has(waiter)) passable.set(waiter, this.waitsForStuckRow(waiter));
        if (!passable.get(waiter)) return waiter;
      }
      return undefined;
    };
    for (const next of new Set([...rows].map(nextFor))) {
      if (next?.rows.every((own) => nextFor(own) === next)) next.start();
    }
  }

  private waitsForStuckRow({ rows }: Waiter): boolean {
    return rows.some((row) => this.held.get(row) === 'stuck');
  }

  private waitersFor(rows: readonly string[]): Waiter[] {
    return [...new Set(rows.flatMap((row) => [...(this.queues.get(row) ?? [])]))];
  }

  /**
   * We do not know which row of a stuck write was the locked one. A waiter that shares several of
   * its rows is likely to get stuck too, and would block the unlocked rows again. So that waiter
   * goes to the back of its queues.
   */
  private sendBackLikelyStuck(stuckRows: readonly string[]): string[] {
    const stuck = new Set(stuckRows);
    const likely = this.waitersFor(stuckRows).filter(
      ({ rows }) => rows.filter((row) => stuck.has(row)).length > 1,
    );
    for (const waiter of likely) {
      this.remove(waiter);
      this.add(waiter);
    }
    return likely.flatMap(({ rows }) => rows);
  }

  private add(waiter: Waiter): void {
    for (const row of waiter.rows) {
      this.queues.set(row, (this.queues.get(row) ?? new Set()).add(waiter));
    }
  }

  private remove(waiter: Waiter): void {
    for (const row of waiter.rows) {
      const queue = this.queues.get(row);
      queue?.delete(waiter);
      if (queue?.size === 0) this.queues.delete(row);
    }
  }
}
