import { Inject, Injectable } from '@nestjs/common';
import { BREAKWATER_OPTIONS } from '../../support/options.js';

export const BEAT_PAUSE_MS = 200;

export interface TimingOptions {
  /** An unmarked answer reflects every write older than this. Default 2000. */
  stalenessBoundMs?: number;
  /** How long after a write it moves to the log, and its keys are deleted again. Default 500. */
  secondDeleteDelayMs?: number;
}

/** The durations behind the staleness bound, and how they must relate. */
@Injectable()
export class Timing {
  readonly boundMs: number;
  readonly secondDeleteDelayMs: number;

  constructor(@Inject(BREAKWATER_OPTIONS) options: TimingOptions) {
    this.boundMs = options.stalenessBoundMs ?? 2000;
    this.secondDeleteDelayMs = options.secondDeleteDelayMs ?? 500;
    // One heartbeat moves a write to the log, and another reads it there. A write that is still
    // pending at the bound makes every instance load its keys for itself.
    if (!(this.boundMs - this.secondDeleteDelayMs >= 2 * BEAT_PAUSE_MS)) {
      throw new Error(
        `stalenessBoundMs must exceed secondDeleteDelayMs by at least ${2 * BEAT_PAUSE_MS}, ` +
          'so that a write reaches the log within the bound.',
      );
    }
  }
}
