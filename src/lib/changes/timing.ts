import { Inject, Injectable } from '@nestjs/common';
import { BREAKWATER_OPTIONS, type BreakwaterOptions } from '../nest/modules/breakwater.options.js';

export const BEAT_PAUSE_MS = 200;

/** The durations behind the staleness bound, and how they must relate. */
@Injectable()
export class Timing {
  readonly boundMs: number;
  readonly secondDeleteDelayMs: number;
  /** A beat sees only writes older than the delay, so that much of the bound is spent already. */
  readonly trustMs: number;

  constructor(@Inject(BREAKWATER_OPTIONS) options: BreakwaterOptions) {
    this.boundMs = options.stalenessBoundMs ?? 2000;
    this.secondDeleteDelayMs = options.secondDeleteDelayMs ?? 500;
    this.trustMs = this.boundMs - this.secondDeleteDelayMs;
    if (!(this.trustMs >= 2 * BEAT_PAUSE_MS)) {
      throw new Error(
        `stalenessBoundMs must exceed secondDeleteDelayMs by at least ${2 * BEAT_PAUSE_MS}, ` +
          'or trust would run out between heartbeats.',
      );
    }
  }
}
