import {
  CircuitState,
  ConsecutiveBreaker,
  circuitBreaker,
  handleWhen,
  isBrokenCircuitError,
} from 'cockatiel';
import { STATEMENT_DEADLINE_MS } from '../../stores/database/database.js';
import { DeadlineError, withDeadline } from '../../support/deadline.js';
import { asUnavailable, isDatabaseFailure } from '../errors.js';

/**
 * After five failed queries in a row it opens, and refuses queries for half a second. It then lets
 * one through, its probe, and closes if that works.
 */
export class CircuitBreaker {
  private readonly breaker = circuitBreaker(handleWhen(isDatabaseFailure), {
    breaker: new ConsecutiveBreaker(5),
    halfOpenAfter: 500,
  });

  get state(): 'closed' | 'open' | 'half-open' {
    const { state } = this.breaker;
    if (state === CircuitState.Closed) return 'closed';
    return state === CircuitState.HalfOpen ? 'half-open' : 'open';
  }

  async run<T>(send: () => Promise<T>): Promise<T> {
    // During the probe, cockatiel would make other queries wait. Refuse them instead, so that their
    // readers get a stale copy at once.
    if (this.state === 'half-open') throw asUnavailable(new Error('The database is being probed'));
    let running: Promise<T> | undefined;
    try {
      // `Database.read` always ends before this deadline. A query that runs longer is a slow query
      // of the app. If it is the breaker's probe, the breaker must not keep waiting for it.
      return await this.breaker.execute(() =>
        withDeadline((running = send()), STATEMENT_DEADLINE_MS + 50, 'The load'),
      );
    } catch (error) {
      if (running && error instanceof DeadlineError) return running;
      throw isBrokenCircuitError(error) && !running ? asUnavailable(error) : error;
    }
  }
}
