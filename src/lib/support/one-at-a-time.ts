import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { untraced } from './without-context.js';

/** Runs pieces of work one after another, whether they succeed or fail. */
export class OneAtATime {
  private last: Promise<unknown> = Promise.resolve();

  run<T>(work: () => Promise<T>): Promise<T> {
    const result = this.last.then(work);
    this.last = result.catch(() => undefined);
    return result;
  }

  /** Also waits for the work that is added in the meantime. */
  async allDone(): Promise<void> {
    for (let last; last !== this.last;) await (last = this.last);
  }
}

/** Lets its callers go on together, at most once in `ms`. After a quiet time, one hardly waits. */
export class Pace {
  private nextAt = -Infinity;
  private next: Promise<void> | undefined;

  constructor(private readonly ms: number) {}

  wait(): Promise<void> {
    return (this.next ??= sleep(Math.max(0, this.nextAt - performance.now())).then(() => {
      this.next = undefined;
      this.nextAt = performance.now() + this.ms;
    }));
  }
}

/**
 * Runs a task for many callers, one run at a time. A caller always gets a run that begins after its
 * call, because a run that is already under way may have read its data too early. A run is shared
 * by its callers, so it is not part of any caller's trace.
 */
export class SharedRun {
  private last: Promise<unknown> = Promise.resolve();
  private next: Promise<void> | undefined;

  /**
   * A run first waits for `turns` of the event loop, so that calls which arrive together share it.
   */
  constructor(
    private readonly task: () => Promise<void>,
    private readonly turns = 1,
  ) {}

  run(): Promise<void> {
    if (this.next) return this.next;
    const next = this.last
      .then(async () => {
        for (let turn = 0; turn < this.turns; turn++) await nextTurn();
      })
      .then(() => {
        this.next = undefined;
        return untraced(this.task);
      });
    this.next = next;
    this.last = next.catch(() => undefined);
    return next;
  }
}
