import { type Copy, stale, type StampedAnswer } from '../copies/copy.js';
import { asUnavailable, isOutage, type OriginUnavailableException } from '../errors.js';
import type { Read } from '../read-request.js';
import type { Shared } from '../shared.js';
import type { LocalCache } from './local-cache.js';

/** What a read gets when the database fails it: the last known copy, marked as stale, or a 503. */
export class StaleFallback {
  constructor(
    private readonly local: LocalCache,
    private readonly shared: Shared,
  ) {}

  /** An error of the app's own goes to the caller as it is. */
  answer({ id, reader, flight }: Read, error: unknown): StampedAnswer {
    if (!isOutage(error)) throw error;
    const { freshness, switches } = this.shared;
    const inRedis = flight?.detached ? undefined : flight?.lookup?.copy;
    // A copy that may be old is better than nothing. One that we know to be wrong is not.
    const copy = [this.local.lastKnown(id, reader.at), inRedis].find(
      (known) => known && freshness.check(known, reader) !== 'changed',
    );
    return markedStale(switches.isOn('serveStale') ? copy : undefined, asUnavailable(error));
  }
}

export function markedStale(
  copy: Copy | undefined,
  unavailable: OriginUnavailableException,
): StampedAnswer {
  const answer = stale(copy, unavailable.reason);
  if (copy && answer) return { answer, stamped: copy };
  throw unavailable;
}
