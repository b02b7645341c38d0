import { Inject, Injectable, Logger } from '@nestjs/common';
import { Clock } from '../clock.js';
import { BREAKWATER_OPTIONS } from '../options.js';
import { safeKey } from '../safe-errors.js';
import { Durations } from './durations.js';
import { outcomeOfError, Step } from './step.js';

/**
 * In an outage every read is slow. So each step is logged as the slowest only once in this time.
 */
const QUIET_MS = 10_000;

export interface SlowReadOptions {
  /** Logs a read that takes this long, with the step that took the time. Default 250; 0 is off. */
  slowReadMs?: number;
}

export interface TimedRead {
  /** Missing for a query that only passes the gate. */
  cache?: string;
  /** Missing if it must not be logged. */
  key?: string;
}

/** Times the reads that the local cache does not answer, and logs those that are slow. */
@Injectable()
export class SlowReads {
  private readonly thresholdMs: number;
  private readonly logger = new Logger('SlowRead');
  private readonly byStep = new Map<string, { quietUntil: number; skipped: number }>();

  constructor(
    @Inject(BREAKWATER_OPTIONS) options: SlowReadOptions,
    private readonly clock: Clock,
  ) {
    this.thresholdMs = options.slowReadMs ?? 250;
  }

  /** Runs `work` as the step `read`, which `work` divides into further steps. */
  watch<T>(
    read: TimedRead,
    work: (trace: Step) => Promise<T>,
    describe: (result: T) => string,
  ): Promise<T> {
    const durations = this.thresholdMs > 0 ? new Durations() : undefined;
    const trace = Step.begin('read', read.cache, durations);
    const slowAt = this.clock.now() + this.thresholdMs;
    const reading = trace.endWith(work(trace), describe);
    if (!durations) return reading;

    const logIfSlow = (outcome: string): void => {
      // If a step is still running, the read hit its deadline. Log that even below the threshold.
      if (this.clock.now() >= slowAt || durations.hasRunningStep)
        this.log(read, durations, outcome);
    };
    reading.then(
      (result) => logIfSlow(describe(result)),
      (error: unknown) => logIfSlow(outcomeOfError(error).name),
    );
    return reading;
  }

  private log(read: TimedRead, durations: Durations, outcome: string): void {
    const [whole, ...steps] = durations.list(performance.now());
    const tookMs = whole![1];
    // Time that belongs to no step was spent waiting for the event loop.
    steps.push(['event-loop', steps.reduce((left, [, ms]) => left - ms, tookMs)]);
    const [slowest] = steps.sort(([, a], [, b]) => b - a)[0]!;

    const now = this.clock.now();
    const earlier = this.byStep.get(slowest);
    if (earlier && now < earlier.quietUntil) {
      earlier.skipped++;
      return;
    }
    this.byStep.set(slowest, { quietUntil: now + QUIET_MS, skipped: 0 });

    const times = steps
      .filter(([, ms]) => ms >= 1)
      .map(([name, ms]) => `${name} ${Math.round(ms)}`);
    const others = earlier?.skipped ? ` ${earlier.skipped} more like it were not logged.` : '';
    this.logger.warn(
      `${subjectOf(read)} took ${Math.round(tookMs)} ms, mostly in ${slowest} ` +
        `(${times.join(', ')}). Outcome: ${outcome}.${others}`,
    );
  }
}

function subjectOf({ cache, key }: TimedRead): string {
  if (cache === undefined) return 'An uncached read';
  if (key === undefined) return `A read of "${cache}"`;
  return `A read of "${cache}", key ${safeKey(key)},`;
}
