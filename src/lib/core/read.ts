import { setTimeout as sleep } from 'node:timers/promises';
import type { CatchUp } from './log/catch-up.js';
import type { Freshness } from './log/freshness.js';
import { isStrong } from './log/reader.js';
import type { Clock } from '../support/clock.js';
import { ifDoneWithin, withDeadline } from '../support/deadline.js';
import { kindOf } from '../support/tracing/outcome.js';
import { type Fallback, marked } from './avalanche/stale-fallback.js';
import type { LocalCache } from './avalanche/local-cache.js';
import type { Lease, Leases } from './breakdown/lease.js';
import type { Refresher } from './breakdown/refresher.js';
import type { Flight, Landing, SingleFlight } from './breakdown/single-flight.js';
import { type Copy, hit, RULED_OUT, stale } from './copies/copy.js';
import type { EntryStore } from './copies/entries.js';
import type { Filler } from './filler.js';
import type { Misses } from '../caches/misses.js';
import { isOutage, OriginUnavailableException } from './errors.js';
import type { KeyFilter } from './penetration/bloom-filter.js';
import type { Read } from './old-read.js';

/**
 * A reader waits for the lease for this share of its deadline, or for 300 ms if it has none. After
 * that, each instance runs the query itself.
 */
const LEASE_WAIT_SHARE = 3 / 7;
const LEASE_WAIT_MS = 300;
/**
 * All the reads of one request share a deadline of this many times `timeoutMs`. It is a little more
 * than one read may take, so that the last read still has time to find a copy.
 */
const REQUEST_SHARE = 1.1;
/**
 * A reader waits for Redis to store its loaded value, but only until this long before its deadline.
 */
const FILL_MARGIN_MS = 20;
/** If a flight's value is too old for some of its readers, they share one more flight. */
const MAX_JOINS = 2;

/**
 * What happens when the local cache does not answer at once:
 *
 *     strong reads: heartbeat → local cache
 *     one flight per key: Redis → Bloom filter → lease → gate → database, or else a stale copy
 */
export class ReadPath {
  readonly counts = { leaseWaits: 0, loadsWithoutRedis: 0 };
  /** Of the last copy that was loaded or served. The next one probably depends on the same tables. */
  private lastTags: readonly string[] | undefined;

  constructor(
    private readonly timeoutMs: number,
    private readonly local: LocalCache,
    private readonly flights: SingleFlight,
    private readonly entries: EntryStore,
    private readonly refresher: Refresher,
    private readonly filter: KeyFilter | undefined,
    private readonly leases: Leases,
    private readonly filler: Filler,
    private readonly fallback: Fallback,
    private readonly misses: Misses,
    private readonly freshness: Freshness,
    private readonly catchUp: CatchUp,
    private readonly clock: Clock,
  ) {}

  /** Ends with data, marked stale data, the app's own error, or a 503. */
  read(read: Read): Promise<Landing> {
    const { beganAt } = read.policy;
    const usedMs = beganAt === undefined ? 0 : this.clock.now() - beganAt;
    const leftMs = Math.min(
      this.timeoutMs,
      Math.max(1, Math.round(this.timeoutMs * REQUEST_SHARE - usedMs)),
    );
    return withDeadline(this.answer(read), leftMs, 'The read').catch((error: unknown) =>
      this.fallback.answer(read, error),
    );
  }

  private async answer(read: Read): Promise<Landing> {
    const { key, policy, reader, trace } = read;
    const likelyTags = this.local.lastKnown(key, reader.at)?.tags ?? this.lastTags;
    const isBehind = this.freshness.isBehind(reader, likelyTags);
    if (isBehind) await trace.time('heartbeat', () => this.catchUp.beforeRead());
    const local =
      (isBehind || isStrong(reader)) && policy.localCache && this.local.fresh(key, reader);
    if (local) return { answer: local.answer, provenance: local };

    if (!this.flights.isWorthSharing(key)) return this.start(read, false);
    return this.share(read, policy.singleFlight ? MAX_JOINS : 0);
  }

  private async share(read: Read, joinsLeft: number): Promise<Landing> {
    const { key, policy, reader, trace } = read;
    const flight = joinsLeft > 0 ? this.flights.join(key, reader, this.clock.now()) : undefined;
    if (!flight) return this.start(read, policy.lease);
    read.flight = flight;

    let next: Promise<Landing> | undefined;
    const tryNext = (): Promise<Landing> => (next ??= this.share(read, joinsLeft - 1));
    const joining = trace.begin('flight').linkTo(flight.trace);
    const shared = joining.endWith(flight.landing).then(
      (landing) => (this.takes(read, landing, flight) ? landing : tryNext()),
      (error: unknown) => {
        if (isOutage(error)) throw error;
        // Any other error may apply only to the caller that started the flight.
        return (next ??= this.start(read, false));
      },
    );
    if (this.timeoutMs < Infinity) return shared;
    // No deadline ends this wait, and the flight may be stuck on something of its own caller's.
    const inTime = await ifDoneWithin(shared, flight.lateAt - this.clock.now());
    if (inTime) return inTime;
    // A timer can fire a little early, and the next try must not join this flight again.
    flight.lateAt = -Infinity;
    return Promise.race([shared, tryNext()]);
  }

  private takes({ policy, reader }: Read, landing: Landing, flight: Flight): boolean {
    const { answer } = landing;
    const isExpired = answer.source === 'stale' && answer.reason === 'expired';
    return !(isExpired && policy.waitsIfExpired) && this.flights.suits(landing, reader, flight);
  }

  private start(read: Read, waitsForLease: boolean): Promise<Landing> {
    const { key, reader } = read;
    const likelyTags = this.local.lastKnown(key, reader.at)?.tags;
    const fly = (flight: Flight): Promise<Landing> => this.fly(read, flight, waitsForLease);
    read.flight = this.flights.start(key, fly, likelyTags);
    return read.flight.landing;
  }

  private async fly(read: Read, flight: Flight, waitsForLease: boolean): Promise<Landing> {
    const { key, policy, reader, trace } = read;
    flight.trace = trace;
    const held = policy.localCache ? this.local.withinEntryLifetime(key, reader) : undefined;
    if (!held) this.counts.loadsWithoutRedis++;
    const filter = policy.bloomFilter && this.filter;

    for (let waits = 0; ; waits++) {
      const lookup = await trace.time('redis', () => this.entries.lookUp(key, reader), kindOf);
      flight.lookup = lookup;
      if (lookup.kind === 'unreachable') {
        return held ? this.serve(read, flight, held, 'local') : this.load(read, flight);
      }
      // Without trust, nothing from Redis can pass the check, and our own stamp may be old.
      if (!this.freshness.trusts(reader)) return this.load(read, flight);

      if (lookup.kind === 'current') {
        const { copy } = lookup;
        if (this.clock.now() < copy.freshUntil) return this.serve(read, flight, copy, 'redis');
        const expired = !isStrong(reader) && !policy.waitsIfExpired && stale(copy, 'expired');
        if (expired && this.refresher.takesOver(key, policy)) {
          return { answer: expired, provenance: copy };
        }
      }

      const absence = filter && (await trace.time('bloom', () => filter.rulesOut(key, reader)));
      if (absence) return { answer: RULED_OUT, provenance: absence };

      const claim = await trace.time('lease', () => this.leases.take(key, lookup.fill), kindOf);
      if (claim.kind === 'granted') return this.load(read, flight, claim);
      // If an earlier flight of this instance has used up the wait, the load is a slow one.
      const waitMs =
        this.timeoutMs === Infinity ? LEASE_WAIT_MS : this.timeoutMs * LEASE_WAIT_SHARE;
      const leftMs = Math.min(reader.at, flight.firstBeganAt) + waitMs - this.clock.now();
      const mayWait = claim.kind === 'taken' && waitsForLease && leftMs > 0;
      const { tags } = lookup.copy ?? flight.began;
      if (!mayWait || !this.freshness.acceptsOthersLoad(tags, reader))
        return this.load(read, flight);
      if (waits === 0) this.counts.leaseWaits++;
      await trace.time('lease-wait', () => sleep(Math.min(5 * 2 ** waits, 200, leftMs)));
    }
  }

  private serve(read: Read, flight: Flight, copy: Copy, layer: 'local' | 'redis'): Landing {
    this.keep(read, flight, copy);
    return { answer: hit(copy, layer), provenance: copy };
  }

  private async load(read: Read, flight: Flight, lease?: Lease): Promise<Landing> {
    const { key, reader } = read;
    const lookup = flight.lookup!;
    this.misses.note(key, reader, lookup);
    const old = lookup.copy ?? this.local.lastKnown(key, reader.at);
    const { copy, query, staleBecause, filling } = await this.filler.load(read, 'miss', lease, old);
    if (staleBecause) return marked(copy, new OriginUnavailableException(staleBecause));

    const leftMs = reader.at + this.timeoutMs - FILL_MARGIN_MS - this.clock.now();
    const fill = await withDeadline(filling, Math.max(1, Math.round(leftMs)), 'The fill').catch(
      () => 'not-stored',
    );
    if (fill === 'unwanted') this.local.delete(key);
    else if (fill !== 'refused') this.keep(read, flight, copy);
    const answer = { ...copy.content, source: 'origin', stored: fill === 'stored' } as const;
    return { answer, provenance: copy, query };
  }

  private keep({ key, policy }: Read, flight: Flight, copy: Copy): void {
    this.lastTags = copy.tags;
    const isWanted = policy.localCache && policy.keepLocally !== false;
    if (isWanted && !flight.detached) this.local.keep(key, copy, this.clock.now());
  }
}
