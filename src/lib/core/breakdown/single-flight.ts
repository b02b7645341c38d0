import { ifDoneWithin } from '../../support/deadline.js';
import type { Step } from '../../support/tracing/step.js';
import type { LocalCache } from '../avalanche/local-cache.js';
import type { Lookup, StampedAnswer } from '../copies/copy.js';
import type { Shelf } from '../copies/memory.js';
import { isOutage, NotCacheable } from '../errors.js';
import type { Stamped } from '../log/freshness.js';
import { isStrong, type Reader } from '../log/reader.js';
import type { Read } from '../read-request.js';
import type { ReadSettings } from '../settings.js';
import type { Shared } from '../shared.js';

/** If a flight's value is too old for some of its readers, they share one more flight. */
const MAX_JOINS = 2;
/** A flight this close to its first reader's deadline may be stuck, so no new reader joins it. */
const LATE_MS = 50;
/** The same for a cache with no deadline. Its readers then try another flight as well. */
const STUCK_MS = 10_000;
const REMEMBERED_KEYS = 1000;
/**
 * If the next flight of the key is late too, the query is probably slow and not stuck. So readers
 * may join each further flight for this many times as long as the one before it. This stops one
 * slow key from filling the gate with repeated queries.
 */
const PATIENCE_FACTOR = 4;
/** The patience must stop growing, because Node fires a timer of more than 24 days at once. */
const MAX_LATE_FLIGHTS = 3;

/** One lookup of one key, in Redis and if necessary in the database. Readers can share it. */
export interface Flight {
  /**
   * The stamp and time at the flight's start, with the tags that its value is likely to have. Any
   * value that it loads is at least this new.
   */
  readonly began: Stamped;
  /** From this time on, it may be stuck. */
  lateAt: number;
  /** When the oldest flight of the key that was then running began. It may be this one. */
  readonly firstBeganAt: number;
  /**
   * True if the key was invalidated after the flight began. The flight may still answer its
   * readers, but must not make a local copy.
   */
  detached: boolean;
  /** False if its reader must not wait for another instance's load. */
  waitsForLease: boolean;
  /** What Redis held, usable or not. */
  lookup?: Lookup;
  /** The trace of the read that started it. Reads that join it link their traces to this. */
  trace?: Step;
  result: Promise<StampedAnswer>;
}

/** The rest of the read path. */
type Work = (flight: Flight) => Promise<StampedAnswer>;

/**
 * Concurrent reads of one key share one flight. A reader must not get a value that is older than a
 * write that it has to see:
 *
 *     flight: read v1 ............................. answer v1
 *     writer:         commit v2, respond
 *     client:                            read, join the flight, get v1
 *
 * So a reader checks a flight before it joins. If the value turns out to depend on more than the
 * reader has checked, it checks the value again when the flight ends.
 */
export class SingleFlight {
  joined = 0;
  private readonly running = new Map<string, Flight[]>();
  /** Keys whose last value was right for its own caller only. Waiting for those would be in vain. */
  private readonly unshared: Shelf<true>;

  constructor(
    private readonly settings: Pick<ReadSettings, 'tagsOf' | 'timeoutMs'>,
    private readonly local: Pick<LocalCache, 'lastKnown'>,
    private readonly shared: Pick<Shared, 'freshness' | 'clock' | 'memory'>,
  ) {
    this.unshared = shared.memory.shelf({ maxItems: REMEMBERED_KEYS });
  }

  /** Gives the answer of a flight that is already running, or else starts one that does `work`. */
  share(read: Read, work: Work): Promise<StampedAnswer> {
    if (this.unshared.peek(read.id)) return this.lead(read, work, false);
    return this.joinOrLead(read, work, read.policy.singleFlight ? MAX_JOINS : 0);
  }

  /** Called for an invalidation, which arrives long before the log shows its write. */
  detach(id: string): void {
    for (const flight of this.running.get(id) ?? []) flight.detached = true;
    this.running.delete(id);
  }

  private async joinOrLead(read: Read, work: Work, joinsLeft: number): Promise<StampedAnswer> {
    const { clock } = this.shared;
    const flight = joinsLeft > 0 ? this.join(read.id, read.reader, clock.now()) : undefined;
    if (!flight) return this.lead(read, work, read.policy.lease);
    read.flight = flight;

    let next: Promise<StampedAnswer> | undefined;
    const tryNext = (): Promise<StampedAnswer> =>
      (next ??= this.joinOrLead(read, work, joinsLeft - 1));
    const joining = read.trace.begin('flight').linkTo(flight.trace);
    const joined = joining.endWith(flight.result).then(
      (result) => {
        const { answer } = result;
        const isExpired = answer.source === 'stale' && answer.reason === 'expired';
        const isRefused = isExpired && read.policy.waitsIfExpired;
        return !isRefused && this.suits(result, read.reader, flight) ? result : tryNext();
      },
      (error: unknown) => {
        if (isOutage(error)) throw error;
        // Any other error may apply only to the caller that started the flight.
        return (next ??= this.lead(read, work, false));
      },
    );
    if (this.settings.timeoutMs < Infinity) return joined;
    // No deadline ends this wait, and the flight may be stuck on something of its own caller's.
    const inTime = await ifDoneWithin(joined, flight.lateAt - clock.now());
    if (inTime) return inTime;
    // A timer can fire a little early, and the next try must not join this flight again.
    flight.lateAt = -Infinity;
    return Promise.race([joined, tryNext()]);
  }

  private lead(read: Read, work: Work, waitsForLease: boolean): Promise<StampedAnswer> {
    return this.start(read.id, (flight) => {
      read.flight = flight;
      flight.trace = read.trace;
      flight.waitsForLease = waitsForLease;
      return work(flight);
    }).result;
  }

  /** The newest flight of the key, if it can be of use to this reader. */
  join(id: string, reader: Reader, now = reader.at): Flight | undefined {
    const flight = this.running.get(id)?.at(-1);
    if (!flight || now >= flight.lateAt) return undefined;
    if (!this.isNewEnough(flight.began, reader)) return undefined;
    this.joined++;
    return flight;
  }

  /** Whether a reader that joined a flight may take its answer. */
  suits({ answer, stamped, query }: StampedAnswer, reader: Reader, { began }: Flight): boolean {
    if (answer.source === 'stale' && isStrong(reader)) return false;
    // The reader need not see a write that came while it waited. Otherwise a value that is written
    // more often than it takes to load would suit nobody but the reader that loaded it.
    const wasChecked = stamped.queriedAt >= began.queriedAt && isSubset(stamped.tags, began.tags);
    if (query && wasChecked) return true;
    if (this.isNewEnough(stamped, reader)) return true;
    // A handler's copy is as old as its request, so a write that this instance learnt of during the
    // request fails it. The requests beside it would each load a copy that fails in the same way.
    return (
      query !== undefined &&
      this.isNewEnough(query, reader) &&
      this.shared.freshness.isLateEnough(stamped.queriedAt, reader)
    );
  }

  start(id: string, work: Work): Flight {
    const { timeoutMs, tagsOf } = this.settings;
    const { freshness, clock } = this.shared;
    const flights = this.running.get(id) ?? [];
    const began = freshness.beforeQuery(this.local.lastKnown(id, clock.now())?.tags ?? tagsOf(id));
    const patienceMs = timeoutMs === Infinity ? STUCK_MS : timeoutMs - LATE_MS;
    // Callers that must load alone add flights too. Those say nothing about the query's speed.
    const late = flights.filter(({ lateAt }) => lateAt <= began.queriedAt).length;
    const flight = {
      began,
      lateAt: began.queriedAt + patienceMs * PATIENCE_FACTOR ** Math.min(late, MAX_LATE_FLIGHTS),
      firstBeganAt: (flights[0]?.began ?? began).queriedAt,
      detached: false,
    } as Flight;
    flights.push(flight);
    this.running.set(id, flights);
    const end = (): void => {
      if (flight.detached) return;
      flights.splice(flights.indexOf(flight), 1);
      if (flights.length === 0) this.running.delete(id);
    };
    flight.result = work(flight);
    flight.result.then(
      () => {
        this.unshared.delete(id);
        end();
      },
      (error: unknown) => {
        if (error instanceof NotCacheable) this.unshared.set(id, true);
        end();
      },
    );
    return flight;
  }

  private isNewEnough(stamped: Stamped, reader: Reader): boolean {
    return (
      stamped.queriedAt > reader.at || this.shared.freshness.check(stamped, reader) === 'current'
    );
  }
}

function isSubset(tags: readonly string[], all: readonly string[]): boolean {
  const known = new Set(all);
  return tags.every((tag) => known.has(tag));
}
