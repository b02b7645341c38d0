import type { Freshness } from '../../changes/freshness.js';
import type { Switches } from '../../support/defences.js';
import { type Answer, stale } from '../copies/answer.js';
import type { Read } from '../read.js';
import type { LocalCache } from './local-cache.js';
import { asUnavailable, isClientError } from './origin-unavailable.exception.js';

/** What a read gets when the database fails it: the last known copy, marked as stale, or a 503. */
export class Fallback {
  constructor(
    private readonly local: LocalCache,
    private readonly freshness: Freshness,
    private readonly switches: Switches,
  ) {}

  answer({ key, reader, flight }: Read, error: unknown): Answer {
    if (isClientError(error)) throw error;
    const unavailable = asUnavailable(error);
    const inRedis = flight?.detached ? undefined : flight?.inRedis;
    // A copy that may be old is better than nothing. One that we know to be wrong is not.
    const copy = [this.local.lastKnown(key, reader.at), inRedis].find(
      (known) => known && this.freshness.check(known, reader) !== 'changed',
    );
    const answer = this.switches.isOn('serveStale') && stale(copy, unavailable.reason);
    if (answer) return answer;
    throw unavailable;
  }
}
