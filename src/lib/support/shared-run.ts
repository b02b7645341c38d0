import { setImmediate as nextTurn } from 'node:timers/promises';
import { untraced } from './tracing/untraced.js';

/**
 * Runs a task for many callers, one run at a time. A caller always gets a run that begins after its
 * call, never the one that is under way, since that one may have read its data too early.
 * The run belongs to all its callers, so it is in the trace of none.
 */
export class SharedRun {
  private last: Promise<unknown> = Promise.resolve();
  private next: Promise<void> | undefined;

  /** A run first waits for `turns` of the event loop, so that calls which arrive together share it. */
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
