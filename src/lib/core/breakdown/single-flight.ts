import type { Freshness, Provenance } from '../log/freshness.js';
import { isStrong, type Reader } from '../log/reader.js';
import type { Step } from '../../support/tracing/step.js';
import type { CacheSettings } from '../../caches/cache.definition.js';
import type { Answer, Copy } from '../copies/copy.js';
import type { Lookup } from '../copies/entries.js';
import type { Memory, Shelf } from '../copies/memory.js';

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

/** The answer of a flight, and where its value came from. */
export interface Landing {
  answer: Answer;
  provenance: Provenance & Partial<Pick<Copy, 'freshUntil'>>;
  /** If the flight loaded the value: the stamp and time of that load. */
  query?: Provenance;
}

/** One lookup of one key, in Redis and if necessary in the database. Readers can share it. */
export interface Flight {
  /**
   * The stamp and time at the flight's start, with the tags that its value is likely to have. Any
   * value that it loads is at least this new.
   */
  readonly began: Provenance;
  /** From this time on, it may be stuck. */
  lateAt: number;
  /** When the oldest flight of the key that was then running began. It may be this one. */
  readonly firstBeganAt: number;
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
 * So a reader checks a flight before it joins. If the value turns out to depend on more than the
 * reader has checked, it checks the value again when the flight lands.
 */
export class SingleFlight {
  joined = 0;
  private readonly running = new Map<string, Flight[]>();
  /** Keys whose last value was right for its own caller only. */
  private readonly unshared: Shelf<true>;

  constructor(
    private readonly settings: Pick<CacheSettings, 'tagsOf' | 'timeoutMs'>,
    private readonly freshness: Freshness,
    memory: Memory,
  ) {
    this.unshared = memory.shelf({ maxItems: REMEMBERED_KEYS });
  }

  noteNotCacheable(key: string): void {
    this.unshared.set(key, true);
  }

  /** If not, waiting for another reader's load would probably only add to this reader's time. */
  isWorthSharing(key: string): boolean {
    return !this.unshared.peek(key);
  }

  /** The newest flight of the key, if it can be of use to this reader. */
  join(key: string, reader: Reader, now = reader.at): Flight | undefined {
    const flight = this.running.get(key)?.at(-1);
    if (!flight || now >= flight.lateAt) return undefined;
    if (!this.isNewEnough(flight.began, reader)) return undefined;
    this.joined++;
    return flight;
  }

  /** Whether a reader that joined a flight may take its answer. */
  suits({ answer, provenance, query }: Landing, reader: Reader, { began }: Flight): boolean {
    if (answer.source === 'stale' && isStrong(reader)) return false;
    // The reader need not see a write that came while it waited. Otherwise a value that is written
    // more often than it takes to load would suit nobody but the reader that loaded it.
    const wasChecked =
      provenance.queriedAt >= began.queriedAt && isSubset(provenance.tags, began.tags);
    if (query && wasChecked) return true;
    if (this.isNewEnough(provenance, reader)) return true;
    // A handler's copy is as old as its request, so a write that this instance learnt of during the
    // request fails it. The requests beside it would each load a copy that fails in the same way.
    return (
      query !== undefined &&
      this.isNewEnough(query, reader) &&
      this.freshness.isLateEnough(provenance.queriedAt, reader)
    );
  }

  /** `likelyTags` are those of the key's last copy. */
  start(
    key: string,
    fly: (flight: Flight) => Promise<Landing>,
    likelyTags: readonly string[] = this.settings.tagsOf(key),
  ): Flight {
    const { timeoutMs } = this.settings;
    const flights = this.running.get(key) ?? [];
    const began = this.freshness.beforeQuery(likelyTags);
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
    this.running.set(key, flights);
    const end = (): void => {
      if (flight.detached) return;
      flights.splice(flights.indexOf(flight), 1);
      if (flights.length === 0) this.running.delete(key);
    };
    flight.landing = fly(flight);
    void flight.landing.then(() => {
      this.unshared.delete(key);
      end();
    }, end);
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

function isSubset(tags: readonly string[], all: readonly string[]): boolean {
  const known = new Set(all);
  return tags.every((tag) => known.has(tag));
}
