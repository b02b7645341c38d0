import type { Freshness, Provenance } from '../../changes/freshness.js';
import { isStrong, type Reader } from '../../changes/reader.js';
import type { Step } from '../../support/tracing/step.js';
import type { CacheSettings } from '../cache.definition.js';
import type { Answer, Copy } from '../copies/answer.js';
import type { Lookup } from '../copies/entry-store.js';

/** A flight this close to its first reader's deadline may be stuck, so no new reader joins it. */
const LATE_MS = 50;
/**
 * If the next flight of the key is late too, the query is probably slow and not stuck. So readers
 * may join each further flight for this many times as long as the one before it. This stops one
 * slow key from filling the gate with repeated queries.
 */
const PATIENCE_FACTOR = 4;

/** The answer of a flight, and where its value came from. */
export interface Landing {
  answer: Answer;
  provenance: Provenance & Partial<Pick<Copy, 'freshUntil'>>;
  /** If the flight loaded the value: the stamp and time of that load. */
  query?: Provenance;
}

/** One lookup of one key, in Redis and if necessary in the database. Readers can share it. */
export interface Flight {
  /** The stamp and time at the flight's start. Any value that it loads is at least this new. */
  readonly began: Provenance;
  /**
   * True if the key was invalidated after the flight began. The flight may still answer its
   * readers, but must not make a local copy.
   */
  detached: boolean;
  /** What Redis held, usable or not. */
  lookup?: Lookup;
  /**
   * The trace of the read that started the flight. Reads that join it link their traces to this.
   */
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
  suits({ answer, provenance, query }: Landing, reader: Reader): boolean {
    if (answer.source === 'stale' && isStrong(reader)) return false;
    if (this.isNewEnough(provenance, reader)) return true;
    // A handler's copy is as old as its request, so a write that this instance learnt of during the
    // request fails it. The requests beside it would each load a copy that fails in the same way.
    return (
      query !== undefined &&
      this.isNewEnough(query, reader) &&
      this.freshness.isLateEnough(provenance.queriedAt, reader)
    );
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
