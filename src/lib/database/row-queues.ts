/** A write that holds its rows for this long is probably waiting for another client's lock. */
const STUCK_AFTER_MS = 250;
const MAX_WAITING_PER_ROW = 1000;

export type Leave = () => void;

interface Waiter {
  rows: readonly string[];
  start(): void;
}

/**
 * Lets one write at a time have a row. A write waits in the queue of each of its rows, and takes
 * them all at once when it is first in all of them. It holds nothing while it waits, so two writes
 * never wait for each other.
 *
 * A write that waits for a stuck row lets others pass it. Otherwise one locked row would stop every
 * row that some waiting write names with it, and then the rows that are named with those.
 */
export class RowQueues {
  private readonly queues = new Map<string, Set<Waiter>>();
  private readonly held = new Map<string, 'busy' | 'stuck'>();

  /** Gives the way to leave, or nothing if a queue is full or the wait was too long. */
  enter(rows: readonly string[], maxWaitMs: number): Promise<Leave | undefined> {
    if (rows.length === 0) return Promise.resolve(() => undefined);
    if (rows.some((row) => (this.queues.get(row)?.size ?? 0) >= MAX_WAITING_PER_ROW)) {
      return Promise.resolve(undefined);
    }
    return new Promise((resolve) => {
      const giveUp = setTimeout(() => {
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
      for (const row of rows) this.queues.set(row, (this.queues.get(row) ?? new Set()).add(waiter));
      this.startNext(rows);
    });
  }

  private hold(rows: readonly string[]): Leave {
    for (const row of rows) this.held.set(row, 'busy');
    const stuck = setTimeout(() => {
      for (const row of rows) this.held.set(row, 'stuck');
      const passable = new Set(rows.flatMap((row) => [...(this.queues.get(row) ?? [])]));
      this.startNext(new Set([...passable].flatMap((waiter) => waiter.rows)));
    }, STUCK_AFTER_MS);
    return () => {
      clearTimeout(stuck);
      for (const row of rows) this.held.delete(row);
      this.startNext(rows);
    };
  }

  private startNext(rows: Iterable<string>): void {
    for (const row of rows) {
      const next = this.nextFor(row);
      if (next?.rows.every((own) => this.nextFor(own) === next)) next.start();
    }
  }

  /** Whose turn it is, if the row is free. */
  private nextFor(row: string): Waiter | undefined {
    if (this.held.has(row)) return undefined;
    for (const waiter of this.queues.get(row) ?? []) {
      if (!waiter.rows.some((own) => this.held.get(own) === 'stuck')) return waiter;
    }
    return undefined;
  }

  private remove(waiter: Waiter): void {
    for (const row of waiter.rows) {
      const queue = this.queues.get(row);
      queue?.delete(waiter);
      if (queue?.size === 0) this.queues.delete(row);
    }
  }
}
