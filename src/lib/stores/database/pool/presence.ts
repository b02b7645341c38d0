import { setTimeout as sleep } from 'node:timers/promises';
import { DeadlineError } from '../../../support/deadline.js';
import { withoutContext } from '../../../support/without-context.js';
import { DatabaseUnavailableError, isFromServer, isLost } from '../errors.js';

/**
 * How long the database has to answer once it is in doubt. The time is counted in steps, because a
 * stalled event loop reads no reply. However long a stall lasts, it uses up only one step.
 */
const GRACE = { steps: 16, stepMs: 50 };

/** Sends the database a statement that needs no table and no lock. */
type Probe = () => Promise<unknown>;

/**
 * Knows whether the database is away. A call has no deadline of its own, so this is what ends it
 * when the database is frozen or out of reach:
 *
 *     1. a statement on Breakwater's own connection gets no answer
 *     2. the database is asked again, on that connection and on one of the app's
 *     3. 800 ms pass without an answer to any statement, ours or the app's
 *
 * The next answer ends the outage. An error from the server is an answer too: a database that says
 * "too many connections" or "wrong password" may still serve the app's open connections.
 */
export class Presence {
  isAway = false;
  private answers = 0;
  private isChecking = false;
  private hasTrial = false;
  private readonly running = new Set<Probe>();
  private readonly waiting = new Set<(error: Error) => void>();

  constructor(
    private readonly title: string,
    private readonly probes: Probe[],
  ) {}

  /** Whether an answer would be news. */
  get isInDoubt(): boolean {
    return this.isChecking || this.isAway;
  }

  /**
   * Starts `work`, and stops waiting for it as soon as the database is found away. While it is away,
   * only one piece of work at a time is started. That one may find that the app's ORM, on a pool
   * that we cannot probe, still gets answers.
   */
  unlessAway<T>(work: () => Promise<T>): Promise<T> {
    const isTrial = this.isAway;
    if (isTrial && this.hasTrial) return Promise.reject(this.outage());
    return new Promise((resolve, reject) => {
      void work()
        .then(resolve, reject)
        .then(() => {
          this.waiting.delete(reject);
          if (isTrial) this.hasTrial = false;
        });
      this.waiting.add(reject);
      if (!isTrial) return;
      this.hasTrial = true;
      void this.check();
    });
  }

  /** Learns from how one of Breakwater's own statements ends. */
  async watch<T>(statement: Promise<T>): Promise<T> {
    const { answers } = this;
    try {
      const result = await statement;
      this.noteAnswer();
      return result;
    } catch (error) {
      const cause = error instanceof DatabaseUnavailableError ? error.cause : error;
      const isUnanswered = cause instanceof DeadlineError || isLost(cause);
      if (isFromServer(cause)) this.noteAnswer();
      // If others were answered meanwhile, this statement has only waited for a lock or its turn.
      else if (isUnanswered && answers === this.answers) void this.check();
      throw error;
    }
  }

  noteAnswer(): void {
    this.answers++;
    this.isAway = false;
  }

  private async check(): Promise<void> {
    if (this.isChecking) return;
    this.isChecking = true;
    const { answers } = this;
    for (const probe of this.probes) this.send(probe);
    for (let step = 0; step < GRACE.steps && answers === this.answers; step++) {
      await sleep(GRACE.stepMs, undefined, { ref: false });
    }
    this.isChecking = false;
    if (answers !== this.answers) return;
    this.isAway = true;
    for (const reject of this.waiting) reject(this.outage());
    this.waiting.clear();
  }

  /** One at a time, so that unanswered probes cannot fill the app's pool. */
  private send(probe: Probe): void {
    if (this.running.has(probe)) return;
    this.running.add(probe);
    void this.watch(withoutContext(probe))
      .catch(() => undefined)
      .then(() => this.running.delete(probe));
  }

  private outage(): DatabaseUnavailableError {
    return new DatabaseUnavailableError(`${this.title} does not answer`);
  }
}
