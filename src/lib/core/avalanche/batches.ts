import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Slot } from './slot.js';

/** Under load, a batch waits this long to collect more keys. A single miss is sent at once. */
const GATHER_MS = 5;

export interface Batch<Ask, Result> {
  readonly asks: Ask[];
  readonly result: Promise<Result>;
}

/** Collects the misses that arrive together, so that they share one query. */
export class Batches<Ask, Result> {
  private readonly gathering = new Map<unknown, Batch<Ask, Result>>();
  private inFlight = 0;
  private lastSize = 0;

  /** `admit` waits at the gate on behalf of a batch's first request, and then calls `send`. */
  constructor(
    private readonly admit: (first: Ask, send: (slot?: Slot) => Promise<Result>) => Promise<Result>,
    private readonly query: (asks: Ask[], slot?: Slot) => Promise<Result>,
  ) {}

  /** Only requests of the same group share a batch. */
  join(group: unknown, maxSize: number, ask: Ask): Batch<Ask, Result> {
    if (maxSize === 1) {
      return { asks: [ask], result: this.admit(ask, (slot) => this.send([ask], slot)) };
    }
    const open = this.gathering.get(group);
    const batch = open && open.asks.length < maxSize ? open : this.open(group, ask);
    batch.asks.push(ask);
    return batch;
  }

  private open(group: unknown, first: Ask): Batch<Ask, Result> {
    const asks: Ask[] = [];
    const close = (): void => {
      if (this.gathering.get(group) === batch) this.gathering.delete(group);
    };
    // A batch keeps collecting keys while it waits at the gate, so a lower rate gives larger
    // batches. It closes when it is sent. A key that joined later could get a row that was read
    // before its request arrived.
    const send = (slot?: Slot): Promise<Result> => {
      close();
      return this.send(asks, slot);
    };
    const gathered = this.inFlight > 0 || this.lastSize > 1 ? sleep(GATHER_MS) : nextTurn();
    const batch = { asks, result: gathered.then(() => this.admit(first, send)).finally(close) };
    this.gathering.set(group, batch);
    return batch;
  }

  private async send(asks: Ask[], slot?: Slot): Promise<Result> {
    this.lastSize = asks.length;
    this.inFlight++;
    try {
      return await this.query(asks, slot);
    } finally {
      this.inFlight--;
    }
  }
}
