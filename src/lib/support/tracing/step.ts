// Times the steps of a read or a write. Read `shared-span.ts` next for traces, `durations.ts` for
// `Server-Timing`, and `slow-reads.ts` for the log of slow reads.
import { HttpException, HttpStatus } from '@nestjs/common';
import { context } from '@opentelemetry/api';
import { type Durations, requestDurations } from './durations.js';
import { type StepEnd, SharedSpan } from './shared-span.js';

/** Users' dashboards rely on these names. `docs/monitoring.md` says what each covers. */
export type StepName =
  | 'throttle'
  | 'local'
  | 'read'
  | 'heartbeat'
  | 'flight'
  | 'redis'
  | 'bloom'
  | 'lease'
  | 'lease-wait'
  | 'gate'
  | 'query'
  | 'fill'
  | 'lock'
  | 'transaction'
  | 'write-queue'
  | 'row-lock'
  | 'outbox'
  | 'commit'
  | 'invalidate';

type Describe<T> = (result: T) => string;

/**
 * One step of a read or a write. It is timed once, and the time goes to up to three watchers:
 *
 *     its span                 if the caller is in a sampled trace
 *     its request's durations  if `Server-Timing` is on
 *     its read's durations     for the log of slow reads
 *
 * A step hands its watchers on to the steps inside it. So a load reports to the reads that wait for
 * it, although it runs outside their async context.
 */
export class Step {
  /** A shared placeholder for steps that have no watcher, so that they allocate nothing. */
  static readonly UNWATCHED = new Step('read', undefined, undefined, []);
  private isRunning: boolean;

  private constructor(
    private readonly name: StepName,
    private readonly cache: string | undefined,
    private readonly span: SharedSpan | undefined,
    private readonly durations: Durations[],
  ) {
    this.isRunning = span !== undefined || durations.length > 0;
    const now = performance.now();
    for (const each of durations) each.begin(name, now);
  }

  /**
   * Begins a step of the caller's request. `own` gets its time too, and that of the steps inside.
   */
  static begin(name: StepName, cache?: string, own?: Durations): Step {
    const span = SharedSpan.enter(context.active(), name, cache);
    const request = requestDurations.getStore();
    if (!span && !request && !own) return Step.UNWATCHED;
    const durations = [request, own].filter((each) => each !== undefined);
    return new Step(name, cache, span, durations);
  }

  /** Runs `work` as a step of the caller's request. */
  static time<T>(name: StepName, work: () => Promise<T>, describe?: Describe<T>): Promise<T> {
    return cover(Step.begin(name), work, describe);
  }

  /**
   * For steps that wait for the same work. Gives the step in which to run that work, and links the
   * other steps to it.
   */
  static leaderOf(steps: Step[]): Step {
    const leader = steps.find(({ span }) => span) ?? Step.UNWATCHED;
    for (const step of steps) step.linkTo(leader);
    return leader;
  }

  /** Begins a step inside this one. */
  begin(name: StepName): Step {
    if (this === Step.UNWATCHED) return this;
    const { cache, span, durations } = this;
    return new Step(name, cache, span && SharedSpan.enter(span.context, name, cache), durations);
  }

  /** Runs `work` as a step inside this one. */
  time<T>(name: StepName, work: () => Promise<T>, describe?: Describe<T>): Promise<T> {
    return cover(this.begin(name), work, describe);
  }

  /**
   * Spans that `work` starts, such as those of the host's mysql2 instrumentation, nest under ours.
   */
  run<T>(work: () => T): T {
    return this.span ? this.span.run(work) : work();
  }

  /** Ends the step when `work` settles, unless it has ended by then. Gives `work` back. */
  endWith<T>(work: Promise<T>, describe?: Describe<T>): Promise<T> {
    if (!this.isRunning) return work;
    work.then(
      (result) => this.end(describe?.(result)),
      (error: unknown) => this.fail(error),
    );
    return work;
  }

  linkTo(other: Step | undefined): this {
    if (other?.span) this.span?.linkTo(other.span);
    return this;
  }

  end(result?: string): void {
    if (this.isRunning) this.finish(this.span && result ? outcomeOfResult(result) : undefined);
  }

  fail(error: unknown): void {
    if (this.isRunning) this.finish(outcomeOfError(error));
  }

  private finish(outcome: StepEnd | undefined): void {
    this.isRunning = false;
    const now = performance.now();
    for (const each of this.durations) each.end(this.name, now);
    this.span?.leave(now, outcome);
  }
}

function cover<T>(step: Step, work: () => Promise<T>, describe?: Describe<T>): Promise<T> {
  try {
    return step.endWith(step.run(work), describe);
  } catch (error) {
    step.fail(error);
    throw error;
  }
}

/** Results that mean that a store failed, although nothing was thrown. */
const FAILED_RESULTS = new Set(['unreachable', 'unavailable', 'unknown']);

/** Thrown to leave the usual path, and not because something went wrong. */
export abstract class ExpectedError extends Error {
  abstract readonly code: string;
}

function outcomeOfResult(name: string): StepEnd {
  return { name, isFailure: FAILED_RESULTS.has(name) };
}

/** A 404, a 409 or a 429 is a correct answer, so it does not count as a failure. */
export function outcomeOfError(error: unknown): StepEnd {
  const status = error instanceof HttpException ? error.getStatus() : undefined;
  const isRefusal = status !== undefined && status < HttpStatus.INTERNAL_SERVER_ERROR;
  const { code, constructor } = Object(error) as { code?: unknown; constructor?: { name: string } };
  return {
    name: typeof code === 'string' ? code : (constructor?.name ?? 'Error'),
    isFailure: !isRefusal && !(error instanceof ExpectedError),
  };
}

/** Describes a result by its `kind`. */
export const kindOf = ({ kind }: { kind: string }): string => kind;
