import { setTimeout as sleep } from 'node:timers/promises';
import type { CatchUp } from '../changes/catch-up.js';
import type { Freshness } from '../changes/freshness.js';
import { isStrong } from '../changes/reader.js';
import type { Clock } from '../support/clock.js';
import { withDeadline } from '../support/deadline.js';
import type { Fallback } from './avalanche/fallback.js';
import { READ_DEADLINE_MS } from './avalanche/gate.js';
import type { LocalCache } from './avalanche/local-cache.js';
import { isClientError } from './avalanche/origin-unavailable.exception.js';
import type { Lease, Leases } from './breakdown/leases.js';
import type { Refresher } from './breakdown/refresher.js';
import type { Flight, Landing, SingleFlight } from './breakdown/single-flight.js';
import { type Answer, type Copy, hit, RULED_OUT, stale } from './copies/answer.js';
import type { EntryStore } from './copies/entry-store.js';
import type { Filler } from './filler.js';
import type { KeyFilter } from './penetration/key-filter.js';
import type { Read } from './read.js';

/** Readers wait at most this long for the lease. After that, each instance runs the query itself. */
const LEASE_WAIT_MS = 300;
/** A reader that has its value waits no longer for Redis to store it, so as to meet its deadline. */
const FILL_WAIT_MS = READ_DEADLINE_MS - 20;

/**
 * What happens when the local cache does not answer at once:
 *
 *     strong reads: heartbeat → local cache
 *     one flight per key: Redis → Bloom filter → lease → gate → MySQL, or else a stale copy
 */
export class ReadPath {
  readonly counts = { leaseWaits: 0, loadsWithoutRedis: 0 };

  constructor(
    private readonly local: LocalCache,
    private readonly flights: SingleFlight,
    private readonly entries: EntryStore,
    private readonly refresher: Refresher,
    private readonly filter: KeyFilter | undefined,
    private readonly leases: Leases,
    private readonly filler: Filler,
    private readonly fallback: Fallback,
    private readonly freshness: Freshness,
    private readonly catchUp: CatchUp,
    private readonly clock: Clock,
  ) {}

  /** Ends within the deadline: with data, with marked stale data, or with a 503. */
  read(read: Read): Promise<Answer> {
    return withDeadline(this.answer(read), READ_DEADLINE_MS, 'The read').catch((error: unknown) =>
      this.fallback.answer(read, error),
    );
  }

  private async answer(read: Read): Promise<Answer> {
    const { key, policy, reader } = read;
    if (isStrong(reader)) {
      await this.catchUp.now();
      const local = policy.localCache && this.local.fresh(key, reader);
      if (local) return local;
    }
    // If a flight's value is too old for some of its readers, they share one more flight.
    for (let joins = 0; policy.singleFlight && joins < 2; joins++) {
      read.flight = this.flights.join(key, reader);
      if (!read.flight) break;
      // A 4xx is about the request that started the flight, and ours may be a good one.
      const landing = await read.flight.landing.catch((error: unknown) => {
        if (!isClientError(error)) throw error;
      });
      if (!landing) break;
      if (this.flights.suits(landing, reader)) return landing.answer;
    }
    read.flight = this.flights.start(key, (flight) => this.fly(read, flight));
    return (await read.flight.landing).answer;
  }

  private async fly(read: Read, flight: Flight): Promise<Landing> {
    const { key, policy, reader } = read;
    const held = policy.localCache ? this.local.withinEntryLifetime(key, reader) : undefined;
    if (!held) this.counts.loadsWithoutRedis++;

    for (let waits = 0; ; waits++) {
      const lookup = await this.entries.lookUp(key, reader);
      if (lookup.kind === 'unreachable') {
        return held ? this.serve(read, flight, held, 'local') : this.load(read, flight);
      }
      flight.inRedis = lookup.copy;
      // Without trust, nothing from Redis can pass the check, and our own stamp may be old.
      if (!this.freshness.trusts(reader)) return this.load(read, flight);

      if (lookup.kind === 'current') {
        const { copy } = lookup;
        if (this.clock.now() < copy.freshUntil) return this.serve(read, flight, copy, 'redis');
        const expired = !isStrong(reader) && stale(copy, 'expired');
        if (expired && this.refresher.takesOver(key, policy)) {
          return { answer: expired, provenance: copy };
        }
      }

      const proofOfAbsence = policy.bloomFilter && (await this.filter?.rulesOut(key, reader));
      if (proofOfAbsence) return { answer: RULED_OUT, provenance: proofOfAbsence };

      const claim = await this.leases.take(key, lookup.fill);
      if (claim.kind === 'granted') return this.load(read, flight, claim);
      const leftMs = reader.at + LEASE_WAIT_MS - this.clock.now();
      const mayWait = claim.kind === 'taken' && policy.lease && leftMs > 0;
      if (!mayWait || !this.freshness.acceptsOthersLoad(flight.began.tags, reader)) {
        return this.load(read, flight);
      }
      if (waits === 0) this.counts.leaseWaits++;
      await sleep(Math.min(5 * 2 ** waits, leftMs));
    }
  }

  private serve(read: Read, flight: Flight, copy: Copy, layer: 'local' | 'redis'): Landing {
    this.keep(read, flight, copy);
    return { answer: hit(copy, layer), provenance: copy };
  }

  private async load(read: Read, flight: Flight, lease?: Lease): Promise<Landing> {
    const { copy, filling } = await this.filler.load(read, 'miss', lease);
    const leftMs = Math.max(1, Math.round(read.reader.at + FILL_WAIT_MS - this.clock.now()));
    const fill = await withDeadline(filling, leftMs, 'The fill').catch(() => 'not-stored');
    if (fill === 'unwanted') this.local.delete(read.key);
    else if (fill !== 'refused') this.keep(read, flight, copy);
    const answer = { ...copy.content, source: 'origin', stored: fill === 'stored' } as const;
    return { answer, provenance: copy };
  }

  private keep({ key, policy, reader }: Read, flight: Flight, copy: Copy): void {
    if (policy.localCache && !flight.detached) this.local.keep(key, copy, reader.at);
  }
}
