import { setTimeout as sleep } from 'node:timers/promises';
import { ifDoneWithin } from './deadline.js';
import { untraced } from './without-context.js';

const STOP_WAIT_MS = 2000;

/** Repeats a background task, never overlapping itself, until it is stopped. */
export class Loop {
  private readonly stopping = new AbortController();
  private running: Promise<void> = Promise.resolve();

  constructor(
    private readonly pauseMs: number,
    private readonly task: (stopping: AbortSignal) => Promise<void>,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Resolves when the first run has ended, even if it failed. */
  start(): Promise<void> {
    const first = this.runOnce();
    this.running = first.then(() => this.repeat());
    return first;
  }

  /** Resolves when the run in progress has ended. */
  stop(): Promise<void> {
    this.stopping.abort();
    return this.running;
  }

  /** Like `stop`, for a task that runs the app's own code. That may never end, and a shutdown must. */
  stopSoon(): Promise<void> {
    return ifDoneWithin(this.stop(), STOP_WAIT_MS);
  }

  private async repeat(): Promise<void> {
    const { signal } = this.stopping;
    while (await sleep(this.pauseMs, true, { signal }).catch(() => false)) await this.runOnce();
  }

  private async runOnce(): Promise<void> {
    const { signal } = this.stopping;
    try {
      await untraced(() => this.task(signal));
    } catch (error) {
      if (!signal.aborted) this.onError(error);
    }
  }
}
