import { type Database, openLoop } from './breakwater.js';

export const ROWS_PER_SECOND = 1000;
const ROWS_PER_STATEMENT = 50;

/**
 * Changes rows with plain SQL, which the instance learns of through the binlog. One row in ten is a
 * product that is being read, so catalogues of any size lose the same copies. The others walk down
 * the upper half of the catalogue, so a larger one has more different keys to remember.
 */
export class Changes {
  private readonly readIds: string[];
  private next = 0;
  private changedRows = 0;
  private tookMs = 0;

  constructor(
    private readonly database: Database,
    private readonly products: number,
    trace: string[],
  ) {
    this.readIds = [...new Set(trace)];
  }

  /** What was really changed, which is less than was asked for if MySQL fell behind. */
  get rowsPerSecond(): number {
    return (this.changedRows * 1000) / this.tookMs;
  }

  async during<T>(work: () => Promise<T>): Promise<T> {
    const stop = new AbortController();
    const startedAt = performance.now();
    const changing = openLoop({
      perSecond: ROWS_PER_SECOND / ROWS_PER_STATEMENT,
      signal: stop.signal,
      send: () => this.changeSome(),
    });
    try {
      return await work();
    } finally {
      stop.abort();
      await changing;
      this.tookMs += performance.now() - startedAt;
    }
  }

  private async changeSome(): Promise<{ status: number }> {
    const ids = Array.from({ length: ROWS_PER_STATEMENT }, () => this.idOf(this.next++));
    await this.database.query('UPDATE products SET stock = stock + 1 WHERE id IN (?)', [ids]);
    this.changedRows += new Set(ids).size;
    return { status: 200 };
  }

  private idOf(change: number): number {
    if (change % 10 === 0) return Number(this.readIds[(change / 10) % this.readIds.length]);
    return this.products - (change % (this.products / 2));
  }
}
