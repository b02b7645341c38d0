import { withDeadline } from '../support/deadline.js';
import { OnceLog } from '../support/logs.js';
import { untraced } from '../support/without-context.js';
import { Batches } from './avalanche/batches.js';
import type { Queue, Slot } from './avalanche/gate.js';
import { lifetimeWithJitter } from './avalanche/jitter.js';
import { LocalCache } from './avalanche/local-cache.js';
import { markedStale, StaleFallback } from './avalanche/stale-fallback.js';
import { type FillResult, type Lease, Leases } from './breakdown/lease.js';
import { type Flight, SingleFlight } from './breakdown/single-flight.js';
import { type Copy, hit, RULED_OUT, stale, type StampedAnswer } from './copies/copy.js';
import { Entries } from './copies/entries.js';
import { isOutage, NotCacheable, OriginUnavailableException } from './errors.js';
import { isStrong } from './log/reader.js';
import type { Loaded, Origin, Results } from './origin.js';
import type { BloomFilter } from './penetration/bloom-filter.js';
import { backgroundRead, type Read, type ReadPolicy, timeLeftMs } from './read-request.js';
import type { ReadSettings } from './settings.js';
import type { Shared } from './shared.js';

/** `skipped` means that another load is running, Redis is down, or the instance has no trust. */
export type Refresh = 'loaded' | 'absent' | 'fresh' | 'skipped' | 'failed';

/**
 * The read path of one cache. A read ends at the first step that can answer it:
 *
 *     1 memory   this process's own copy                     avalanche/local-cache.ts
 *     2 flight   readers of one key share the steps below    breakdown/single-flight.ts
 *     3 Redis    the entry that all instances share          copies/entries.ts
 *     4 filter   a key that was never created is absent      penetration/bloom-filter.ts
 *     5 lease    one instance loads, and the others wait     breakdown/lease.ts
 *     6 stamp    note how far the log of writes was read     log/stamp.ts
 *     7 gate     join a batch, and wait for its turn         avalanche/gate.ts
 *     8 query    run the app's loader                        origin.ts
 *     9 fill     store the copy, with jitter on its TTL      breakdown/lease.ts
 *
 * No copy is believed because it exists. Steps 1 to 4 each run *the check* (`log/freshness.ts`): a
 * copy passes only if the log shows no write to it after its stamp. An instance has *trust* while
 * its heartbeat has read that log recently. `write.ts` shows how a write gets there.
 */
export class ReadPath {
  readonly local: LocalCache;
  readonly flights: SingleFlight;
  readonly entries: Entries;
  readonly leases: Leases;
  readonly batches: Batches;
  refreshed = 0;
  private readonly fallback: StaleFallback;
  private readonly refreshing = new Set<string>();
  private readonly logger = new OnceLog('Cache');
  /** The tags of the last copy. The next copy probably depends on the same tables. */
  private lastTags: readonly string[] | undefined;

  constructor(
    private readonly settings: ReadSettings,
    private readonly origin: Origin,
    private readonly filter: BloomFilter | undefined,
    private readonly shared: Shared,
  ) {
    this.local = new LocalCache(settings, shared);
    this.flights = new SingleFlight(settings, this.local, shared);
    this.entries = new Entries(settings, shared);
    this.leases = new Leases(settings, this.entries, shared);
    this.batches = new Batches(settings, origin, shared);
    this.fallback = new StaleFallback(this.local, shared);
  }

  /** If the database fails or the deadline passes, it gives a copy marked as stale, or a 503. */
  read(read: Read): Promise<StampedAnswer> {
    const leftMs = timeLeftMs(read, this.settings.timeoutMs, this.shared.clock.now());
    return withDeadline(this.fromMemory(read), leftMs, 'The read').catch((error: unknown) =>
      this.fallback.answer(read, error),
    );
  }

  private async fromMemory(read: Read): Promise<StampedAnswer> {
    const { id, policy, reader } = read;
    const { freshness, catchUp } = this.shared;
    // A strong read, or a read after this instance's own write, needs the newest part of the log.
    const likelyTags = this.local.lastKnown(id, reader.at)?.tags ?? this.lastTags;
    const isBehind = freshness.isBehind(reader, likelyTags);
    if (isBehind) await catchUp.beforeRead(read.trace);

    // 1. Memory. An ordinary read has looked there already, synchronously: see `peek` in
    // `caches/cache.ts`. Only a read that needed the log first looks now.
    const copy =
      (isBehind || isStrong(reader)) && policy.localCache && this.local.fresh(id, reader);
    if (copy) return { answer: copy.answer, stamped: copy };

    // 2. Flight. Only the first reader of the key goes on. The others get its answer.
    return this.flights.share(read, (flight) => this.fromRedis(read, flight));
  }

  private async fromRedis(read: Read, flight: Flight): Promise<StampedAnswer> {
    const { id, policy, reader, trace } = read;
    const { freshness, clock } = this.shared;
    const ifRedisIsDown = this.local.inPlaceOfRedis(read);

    for (let waits = 0; ; waits++) {
      // 3. Redis.
      const lookup = (flight.lookup = await this.entries.lookUp(id, reader, trace));
      if (lookup.kind === 'unreachable') {
        return ifRedisIsDown ? this.serve(read, ifRedisIsDown, 'local') : this.fromDatabase(read);
      }
      // Without trust, nothing from Redis can pass the check, and our own stamp may be old.
      if (!freshness.trusts(reader)) return this.fromDatabase(read);
      if (lookup.kind === 'current') {
        const { copy } = lookup;
        if (clock.now() < copy.expiresAt) return this.serve(read, copy, 'redis');
        const expired = this.serveWhileRefreshing(read, copy);
        if (expired) return expired;
      }

      // 4. Bloom filter.
      const absence = policy.bloomFilter && this.filter && (await this.filter.rulesOut(read));
      if (absence) return { answer: RULED_OUT, stamped: absence };

      // 5. Lease. If another instance has taken it, wait a moment, and then look in Redis again.
      // `fillId` names the entry that we saw. If that has been replaced since, there is no lease.
      const lease = await this.leases.take(read, lookup.fillId);
      if (lease.kind === 'granted') return this.fromDatabase(read, lease);
      const hasWaited = lease.kind === 'taken' && (await this.leases.wait(read, flight, waits));
      if (!hasWaited) return this.fromDatabase(read);
    }
  }

  /** Only the holder of the lease stores its value in Redis. */
  private async fromDatabase(read: Read, lease?: Lease): Promise<StampedAnswer> {
    const { id, policy, reader, callerBeganAt } = read;
    const { settings, leases, local } = this;
    const { freshness, catchUp } = this.shared;
    read.oldCopy ??= read.flight?.lookup?.copy ?? local.lastKnown(id, reader.at);
    const likelyTags = read.oldCopy?.tags ?? settings.tagsOf(id);
    // Read the newest part of the log, if a recent write would outdate the copy as soon as it is made.
    if (lease) await catchUp.beforeFill(likelyTags, read.trace);

    // 6. Stamp. It is taken BEFORE the query, so a slow load cannot pass off an old value as new:
    //
    //     reader:  stamp 41, read v1 ............................. fill v1, with stamp 41
    //     writer:                     commit v2, delete the lease, log row 42
    //
    // Redis refuses that fill, because the lease is gone. Even if that delete was lost, the copy
    // fails the check: row 42 names its key, and comes after its stamp.
    const before = freshness.beforeQuery(likelyTags);
    // A handler may use rows that its request read earlier. So it gets the stamp of that request's start.
    const { stamp, queriedAt } =
      callerBeganAt === undefined ? before : freshness.asOf(callerBeganAt);

    const loaded = await leases.holding(lease, this.throughGate(read)); // Steps 7 and 8.
    const { content, tags, staleBecause } = loaded;
    const lifetime = lifetimeWithJitter(loaded, before.queriedAt, settings, policy.jitter);
    const copy: Copy = { content, tags, stamp, queriedAt, ...lifetime };
    if (staleBecause) {
      // It was made from another cache's stale value. Other instances may need the old entry.
      void leases.giveBack(lease, 'keep entry');
      return markedStale(copy, new OriginUnavailableException(staleBecause));
    }

    // 9. Fill. A key that has no row is stored too, as an *absent marker*.
    const isWanted = content.kind === 'found' || policy.cacheAbsent;
    const narrowerTags = loaded.narrowerTags && catchUp.confirm(copy, loaded.narrowerTags);
    const fill = await (isWanted && narrowerTags
      ? this.fillLater(read, lease, copy, narrowerTags)
      : leases.fill(read, lease, isWanted ? copy : undefined));
    if (!isWanted) local.delete(id);
    else if (fill !== 'refused') this.keepInMemory(read, copy);
    const answer = { source: 'origin', stored: fill === 'stored', ...content } as const;
    return { answer, stamped: copy, query: { ...before, tags }, narrowerTags };
  }

  /** No client waits for the narrower tags. Its copy is right with the wide ones too. */
  private async fillLater(
    read: Read,
    lease: Lease | undefined,
    copy: Copy,
    narrowerTags: Promise<readonly string[]>,
  ): Promise<FillResult> {
    const { id, policy, reader } = read;
    const narrowed = this.leases.holding(lease, narrowerTags).then((tags) => ({ ...copy, tags }));
    const filling = narrowed.then((narrow) =>
      this.leases.fill(backgroundRead('background', id, policy, reader), lease, narrow),
    );
    // After this read has kept its copy, even if the tags are there already.
    void narrowed.then((narrow) =>
      setImmediate(() => this.local.narrow(id, narrow, this.shared.clock.now())),
    );
    return read.background ? filling : 'not-stored';
  }

  /** Misses that arrive together form a batch, which takes one turn and sends one query. */
  throughGate(read: Read): Promise<Loaded> {
    const { name: cache, timeoutMs } = this.settings;
    const queue = this.queueFor(read);
    return this.batches.join(read, queue, (batch) => {
      const isHandler = Boolean(batch.reads[0]!.handler);
      // A read inside another load borrows that load's slot, or the two could wait for each other.
      const sender = { cache, timeoutMs, lender: read.outer?.slot, isHandler };
      // 7. Gate. When it is the batch's turn, the gate calls `query`.
      // 8. Query.
      const query = (slot?: Slot): Promise<Results> => this.origin.query(batch.close(), slot);
      return queue ? this.shared.gate.pass(queue, query, sender) : query();
    });
  }

  private queueFor({ background, policy, oldCopy }: Read): Queue | undefined {
    if (background || !policy.gate) return background;
    return !oldCopy && this.settings.newKeysPerSecond !== undefined ? 'newKey' : 'miss';
  }

  private serve(read: Read, copy: Copy, layer: 'local' | 'redis'): StampedAnswer {
    this.keepInMemory(read, copy);
    return { answer: hit(copy, layer), stamped: copy };
  }

  /** A flight is detached when its key is invalidated. Its copy may then be older than the write. */
  private keepInMemory({ id, policy, flight }: Read, copy: Copy): void {
    this.lastTags = copy.tags;
    const isWanted = policy.localCache && policy.keepLocally !== false;
    if (isWanted && flight && !flight.detached) this.local.keep(id, copy, this.shared.clock.now());
  }

  /** *Logical expiry*: an expired entry is served, marked as stale, while it is loaded again. */
  private serveWhileRefreshing(read: Read, copy: Copy): StampedAnswer | undefined {
    const { id, policy, reader } = read;
    const waits = this.settings.strategy === 'mutex' || policy.waitsIfExpired || isStrong(reader);
    const answer = !waits && stale(copy, 'expired');
    if (!answer) return undefined;
    // If the key no longer exists, its entry is deleted. The next reader stores the absent marker.
    void untraced(() => this.refresh(id, { ...policy, cacheAbsent: false }, 0));
    return { answer, stamped: copy };
  }

  /** Steps 3 and 5 to 9 in the background, unless the entry has more than `minFreshMs` left. */
  async refresh(id: string, policy: ReadPolicy, minFreshMs: number): Promise<Refresh> {
    if (this.refreshing.has(id)) return 'skipped';
    this.refreshing.add(id);
    const { freshness } = this.shared;
    const read = backgroundRead('background', id, policy, freshness.reader());
    try {
      const lookup = await this.entries.lookUp(id, read.reader);
      if (lookup.kind === 'unreachable' || !freshness.trusts(read.reader)) return 'skipped';
      const freshMs = lookup.kind === 'current' ? lookup.copy.expiresAt - read.reader.at : 0;
      if (freshMs > minFreshMs) return 'fresh';
      const lease = await this.leases.take(read, lookup.fillId);
      if (lease.kind !== 'granted') return 'skipped';

      const { answer } = await this.fromDatabase({ ...read, oldCopy: lookup.copy }, lease);
      if (answer.source !== 'origin') return 'failed';
      if (answer.kind === 'found' && !answer.stored) return 'skipped';
      this.refreshed++;
      return answer.kind === 'found' ? 'loaded' : 'absent';
    } catch (error) {
      // No caller sees this error. The gate has logged an outage, and the origin a refused value.
      const isLogged = isOutage(error) || error instanceof NotCacheable;
      if (!isLogged) this.logger.warn(`A refresh of "${this.settings.name}" failed.`, error);
      return 'failed';
    } finally {
      this.refreshing.delete(id);
    }
  }
}
