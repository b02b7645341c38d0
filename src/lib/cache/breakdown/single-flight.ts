import type { Freshness, Provenance } from '../../changes/freshness.js';
import { isStrong, type Reader } from '../../changes/reader.js';
import type { Step } from '../../support/tracing/step.js';
import type { CacheSettings } from '../cache.definition.js';
import type { Answer, Copy } from '../copies/answer.js';
import type { Lookup } from '../copies/entry-store.js';

/** A flight that is this close to its first reader's deadline may be stuck, so nobody joins it. */
const LATE_MS = 50;
/**
 * If the next flight is late too, the query is more likely slow than stuck. So each further flight
 * can be joined for this many times as long, and one slow key does not fill the gate with repeats.
 */
const PATIENCE_FACTOR = 4;

/** The answer of a flight, and where its value came from. */
export interface Landing {
  answer: Answer;
  provenance: Provenance & Partial<Pick<Copy, 'freshUntil'>>;
}

/** One trip to the stores for one key. */
export interface Flight {
  /** Whatever it loads is at least this new. */
  readonly began: Provenance;
  /** Its key was invalidated after it began, so it may answer its readers but keep nothing. */
  detached: boolean;
  /** What Redis held, usable or not. */
  lookup?: Lookup;
  /** That of the read which started it. The traces of those who join are linked to it. */
  trace?: Step;
  landing: Promise<Landing>;
}

/**
 * Concurrent reads of one key share one flight. A reader must not get a value that is older than a
 * write that it has to see:
 *
 *     flight: read v1 ............................. answer v1
 *     writer:         commit v2, respond
 *     client:                            read, join the flight, get v1
 *
 * So a reader checks a flight before it joins, and checks the value again when it lands.
 */
export class SingleFlight {
  joined = 0;
  private readonly running = new Map<string, Flight[]>();

  constructor(
    private readonly settings: Pick<CacheSettings, 'tagsOf' | 'timeoutMs'>,
    private readonly freshness: Freshness,
  ) {}

  /** The newest flight of the key, if it can be of use to this reader. */
  join(key: string, reader: Reader): Flight | undefined {
    const flights = this.running.get(key) ?? [];
    const flight = flights.at(-1);
    const maxAgeMs = (this.settings.timeoutMs - LATE_MS) * PATIENCE_FACTOR ** (flights.length - 1);
    if (!flight || reader.at - flight.began.queriedAt >= maxAgeMs) return undefined;
    if (!this.isNewEnough(flight.began, reader)) return undefined;
    this.joined++;
    return flight;
  }

  /** Whether a reader that joined a flight may take its answer. */
  suits({ answer, provenance }: Landing, reader: Reader): boolean {
    if (answer.source === 'stale' && isStrong(reader)) return false;
    return this.isNewEnough(provenance, reader);
  }

  start(key: string, fly: (flight: Flight) => Promise<Landing>): Flight {
    const began = this.freshness.beforeQuery(this.settings.tagsOf(key));
    const flight = { began, detached: false } as Flight;
    const flights = this.running.get(key) ?? [];
    flights.push(flight);
    this.running.set(key, flights);
    flight.landing = fly(flight).finally(() => {
      if (flight.detached) return;
      flights.splice(flights.indexOf(flight), 1);
      if (flights.length === 0) this.running.delete(key);
    });
    return flight;
  }

  /** Called for an invalidation, which arrives long before the log shows its write. */
  detach(key: string): void {
    for (const flight of this.running.get(key) ?? []) flight.detached = true;
    this.running.delete(key);
  }

  private isNewEnough(provenance: Provenance, reader: Reader): boolean {
    return (
      provenance.queriedAt > reader.at || this.freshness.check(provenance, reader) === 'current'
    );
  }
}
