import type { Freshness } from '../log/freshness.js';
import type { Switches } from '../../support/defences.js';
import type { Landing } from '../breakdown/single-flight.js';
import { type Copy, stale } from '../copies/copy.js';
import type { Read } from '../old-read.js';
import type { LocalCache } from './local-cache.js';
import { asUnavailable, isOutage, type OriginUnavailableException } from '../errors.js';

/** What a read gets when the database fails it: the last known copy, marked as stale, or a 503. */
export class Fallback {
  constructor(
    private readonly local: LocalCache,
    private readonly freshness: Freshness,
    private readonly switches: Switches,
  ) {}

  /** An error of the app's own goes to the caller as it is. */
  answer({ key, reader, flight }: Read, error: unknown): Landing {
    if (!isOutage(error)) throw error;
    const inRedis = flight?.detached ? undefined : flight?.lookup?.copy;
    // A copy that may be old is better than nothing. One that we know to be wrong is not.
    const copy = [this.local.lastKnown(key, reader.at), inRedis].find(
      (known) => known && this.freshness.check(known, reader) !== 'changed',
    );
    return marked(this.switches.isOn('serveStale') ? copy : undefined, asUnavailable(error));
  }
}

export function marked(copy: Copy | undefined, unavailable: OriginUnavailableException): Landing {
  const answer = stale(copy, unavailable.reason);
  if (copy && answer) return { answer, provenance: copy };
  throw unavailable;
}
