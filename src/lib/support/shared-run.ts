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

  constructor(private readonly task: () => Promise<void>) {}

  run(): Promise<void> {
    if (this.next) return this.next;
    // Waiting one more turn of the event loop lets requests that arrived together share the run.
    const next = this.last
      .then(() => nextTurn())
      .then(() => {
        this.next = undefined;
        return untraced(this.task);
      });
    this.next = next;
    this.last = next.catch(() => undefined);
    return next;
  }
}
