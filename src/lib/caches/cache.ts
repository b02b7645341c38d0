import type { BeforeApplicationShutdown, OnApplicationBootstrap } from '@nestjs/common';
import type { LocalCache } from '../core/avalanche/local-cache.js';
import { type Answer, type Found, toContent } from '../core/copies/copy.js';
import type { Entries } from '../core/copies/entries.js';
import { entryIdOf, keyOfEntry } from '../core/copies/entry-id.js';
import { isOutage, NotCacheable } from '../core/errors.js';
import type { Freshness } from '../core/log/freshness.js';
import type { Consistency } from '../core/log/reader.js';
import type { BloomFilter } from '../core/penetration/bloom-filter.js';
import {
  alone,
  checkedConsistency,
  EVERY_DEFENCE,
  type ReadOptions,
  type ReadPolicy,
  resolvePolicy,
} from '../core/read-request.js';
import type { ReadPath } from '../core/read.js';
import type { Shared } from '../core/shared.js';
import type { HotKeys } from '../hot-keys/hot-keys.js';
import type { SlowReads } from '../support/tracing/slow-reads.js';
import { Step } from '../support/tracing/step.js';
import type { AppOrigin, AppRead } from './app-origin.js';
import { type CacheStats, noReads, withRoute } from './cache-stats.js';
import type { CacheSettings } from './cache-settings.js';
import { audienceOf, type Callers } from './callers.js';
import type { Explanation, LoadHistory } from './explanation.js';
import type { Handler, LoadScope, LoadScopes } from './load-scope.js';
import type { Miss, Misses } from './misses.js';
import { Decoder } from './values/decoder.js';

export interface CacheParts {
  path: ReadPath;
  origin: AppOrigin;
  misses: Misses;
  history: LoadHistory;
  filter: BloomFilter | undefined;
  hotKeys: HotKeys;
  shared: Shared;
  scopes: LoadScopes;
  callers: Callers;
  slowReads: SlowReads;
}

/**
 * The one machine under every way to cache. It works out who is calling, and what that caller must
 * see, and then hands the read to `core/read.ts`.
 *
 *     defineCache, forFeature({ name })    defined-caches.ts, named-cache.ts
 *     @Cacheable, getOrLoad                cached-calls.ts
 *     @Cached                              ../nest/routes/
 *
 * Each of those makes `CacheSettings`, and `cache-factory.ts` builds a `Cache` from them.
 */
export class Cache<T = unknown> implements OnApplicationBootstrap, BeforeApplicationShutdown {
  readonly name: string;
  readonly parseKey: (raw: string) => string;
  readonly path: ReadPath;
  readonly filter: BloomFilter | undefined;
  readonly hotKeys: HotKeys;
  readonly history: LoadHistory;
  readonly local: LocalCache;
  /** The entries of those of its routes that have their own. */
  readonly routes: Cache[] = [];
  private readonly freshness: Freshness;
  private readonly decoder: Decoder;
  private readonly everyDefence: ReadPolicy;
  private strongReads = 0;
  private readonly reads = noReads();

  constructor(
    readonly settings: CacheSettings,
    private readonly parts: CacheParts,
  ) {
    this.name = settings.name;
    this.parseKey = settings.parseKey;
    this.path = parts.path;
    this.filter = parts.filter;
    this.hotKeys = parts.hotKeys;
    this.history = parts.history;
    this.local = parts.path.local;
    this.freshness = parts.shared.freshness;
    const defences = { ...EVERY_DEFENCE, ...settings.defences };
    this.everyDefence = resolvePolicy(defences, parts.shared.switches);
    const decodedBytes = this.everyDefence.localCache ? settings.localMaxBytes / 2 : 0;
    this.decoder = new Decoder(settings.codec, decodedBytes, parts.shared.memory);
  }

  /** Its entries in Redis, and those of its routes. */
  get allEntries(): Entries[] {
    return [this, ...this.routes].map(({ path }) => path.entries);
  }

  /**
   * Reads a key. Rejects with the loader's own error, or a 503 if it has neither data nor a copy.
   */
  async get(rawKey: string, options?: ReadOptions, handler?: Handler): Promise<Answer> {
    return this.ask(rawKey, options, handler);
  }

  /**
   * Like `get`, but it gives a local hit, and throws for a malformed key, without a promise. On
   * Node 20, a promise takes as long as the rest of a hit.
   */
  ask(rawKey: string, options?: ReadOptions, handler?: Handler): Answer | Promise<Answer> {
    return this.getWith(this.policyFor(options), rawKey, handler);
  }

  /** The lookups share one round trip, and the misses one query. */
  async getMany(rawKeys: string[], options?: ReadOptions): Promise<Answer[]> {
    const policy = this.policyFor(options);
    return Promise.all(rawKeys.map(async (key) => this.getWith(policy, key)));
  }

  /** The value of an answer, for one caller. In a defined cache, a `Date` has become a string. */
  decode(found: Found): T {
    return this.decoder.decode(found) as T;
  }

  /**
   * Whether a read starts with the local cache. A strong read has to wait for a heartbeat first.
   */
  answersAtOnce(policy: ReadPolicy): boolean {
    return policy.localCache && this.consistencyOf(policy) === 'bounded';
  }

  /** The id of the caller's entry for a parsed key. It holds the caller's tenant. */
  entryIdFor(key: string): string {
    const { loads, route } = this.settings;
    // The key of a cached call holds the tenant already.
    if (loads === 'nothing' && !route) return entryIdOf(key);
    try {
      return entryIdOf(key, audienceOf(this.parts.callers.tenant()));
    } catch {
      // The app's `tenant` function may throw outside a request, as in a job or in another loader.
      // Such a caller gets what the loader finds with no tenant, which is all that it ever finds.
      return entryIdOf(key);
    }
  }

  /** Step 1 of `core/read.ts`, without a promise. Most reads end here. */
  peek(id: string, policy: ReadPolicy, now?: number): Answer | undefined {
    if (!this.answersAtOnce(policy)) return undefined;
    const step = Step.begin('local', this.name);
    const answer = this.local.fresh(id, this.freshness.clientReader('bounded', now))?.answer;
    step.end(answer ? 'hit' : 'miss');
    if (answer) this.count(id, answer, policy);
    return answer;
  }

  /** Like `peek`, for several parsed keys. It counts as a read only if all of them are there. */
  peekAll(keys: string[]): Answer[] | undefined {
    if (this.parts.scopes.current || !this.answersAtOnce(this.everyDefence)) return undefined;
    const step = Step.begin('local', this.name);
    const reader = this.freshness.clientReader('bounded');
    const ids = keys.map((key) => this.entryIdFor(key));
    const answers = ids.map((id) => this.local.fresh(id, reader)?.answer);
    const hasAll = answers.every((answer) => answer !== undefined);
    step.end(hasAll ? 'hit' : 'miss');
    if (!hasAll) return undefined;
    answers.forEach((answer, index) => this.count(ids[index]!, answer, this.everyDefence));
    return answers;
  }

  /** A read that `peek` could not answer. */
  async read(id: string, policy: ReadPolicy, handler?: Handler): Promise<Answer> {
    const { loads, route } = this.settings;
    const { scopes, callers, slowReads, misses } = this.parts;
    const outer = scopes.current;
    try {
      const caller = outer ? this.inside(outer, policy) : this.fromClient(policy, handler);
      // Ask now, because the load may begin after the request has ended.
      const callerBeganAt = handler && callers.beganAt(handler, outer);
      const read = (trace: Step): AppRead => ({
        id,
        handler,
        trace,
        callerBeganAt,
        hasCaller: true,
        ...caller,
      });
      const result = await slowReads.watch(
        // The key of a cached call is made from its arguments. They may be secret, so omit it.
        { cache: this.name, key: loads === 'nothing' && !route ? undefined : keyOfEntry(id) },
        (trace) => this.path.read(read(trace)),
        ({ answer }) => answer.source,
      );
      outer?.inherit(result);
      this.count(id, result.answer, policy);
      return result.answer;
    } catch (error) {
      outer?.noteFailedRead(this.name, error);
      if (error instanceof NotCacheable) misses.noteNotCacheable(id, error.reason);
      // An error of the app's own, such as a 404, is what the origin answered.
      this.reads[isOutage(error) ? 'failed' : 'origin']++;
      throw error;
    }
  }

  /** Why this instance last had to load the key. Nothing if it is not among the last thousand. */
  whyMissed(rawKey: string): Miss | undefined {
    const id = this.entryIdFor(this.parseKey(rawKey));
    return [this, ...this.routes].map(({ parts }) => parts.misses.of(id)).find(Boolean);
  }

  /**
   * Gives the local copy of a parsed key, even if it is outdated, until its grace period ends. It
   * asks no store, and is not counted as a read.
   */
  lastKnown(key: string): T | undefined {
    const { at } = this.freshness.reader();
    const content = this.local.lastKnown(this.entryIdFor(key), at)?.content;
    return content?.kind === 'found' ? this.decode(content) : undefined;
  }

  /**
   * Drops what this process holds of the keys for callers without a tenant. To invalidate them, for
   * every caller, use `Transactions`.
   */
  forget(keys: string[]): void {
    for (const key of keys) {
      const id = entryIdOf(key);
      this.local.delete(id);
      this.path.flights.detach(id);
      this.parts.misses.noteInvalidated(id);
    }
    for (const route of this.routes) route.forget(keys);
  }

  /** One for itself, and one for each route that has entries of its own. */
  explain(): Explanation[] {
    const { local, redis, absent, bloom, stale, origin, failed } = this.reads;
    const own = {
      name: [this.name, this.settings.route?.name ?? []].flat().join('/'),
      hits: local + redis + absent + bloom + stale,
      misses: origin + failed,
      ...this.history.describe(),
    };
    return [own, ...this.routes.flatMap((route) => route.explain())];
  }

  /** The counts include those of its routes. */
  stats(): CacheStats {
    const { path } = this;
    const own: CacheStats = {
      reads: { ...this.reads },
      strongReads: this.strongReads,
      local: this.local.stats(),
      filter: this.filter?.stats(),
      keysLoaded: this.parts.origin.keysLoaded,
      loadsWithoutRedis: path.local.loadsWithoutRedis,
      flightsJoined: path.flights.joined,
      ...path.leases.counts,
      refreshed: path.refreshed,
    };
    return this.routes.reduce((sum, route) => withRoute(sum, route.stats()), own);
  }

  async onApplicationBootstrap(): Promise<void> {
    const { switches } = this.parts.shared;
    if (!switches.isOn('cache')) return;
    if (this.everyDefence.bloomFilter) await this.filter?.start();
    if (switches.isOn('hotKeys') && this.settings.loads !== 'nothing') this.hotKeys.start();
  }

  async beforeApplicationShutdown(): Promise<void> {
    await Promise.all([this.filter?.stop(), this.hotKeys.stop()]);
  }

  private policyFor(options: ReadOptions | undefined): ReadPolicy {
    if (!options) return this.everyDefence;
    const { beganAt, keepLocally, waitsIfExpired } = options;
    const consistency = checkedConsistency(options.consistency);
    return { ...this.everyDefence, consistency, beganAt, keepLocally, waitsIfExpired };
  }

  private getWith(policy: ReadPolicy, rawKey: string, handler?: Handler): Answer | Promise<Answer> {
    const id = this.entryIdFor(this.parseKey(rawKey));
    const local = this.parts.scopes.current ? undefined : this.peek(id, policy);
    if (local) return local;
    const reading = this.read(id, policy, handler);
    return handler ? reading : reading.catch((error: unknown) => this.answerUncached(error));
  }

  /** A value that must not be stored is still returned to the caller, if it can be encoded. */
  private answerUncached(error: unknown): Answer {
    const value = NotCacheable.unwrap(error);
    try {
      return { ...toContent(this.settings.codec.encode(value)), source: 'origin', stored: false };
    } catch {
      throw error;
    }
  }

  /**
   * A caller inside a transaction holds a connection, and perhaps locks. Another reader's load may
   * be waiting for those, so this caller must not wait for that load.
   */
  private fromClient(
    policy: ReadPolicy,
    handler: Handler | undefined,
  ): Pick<AppRead, 'policy' | 'reader' | 'outer'> {
    const consistency = this.consistencyOf(policy);
    if (consistency === 'strong') this.strongReads++;
    return {
      policy: handler && this.parts.callers.mayBeInTransaction ? alone(policy) : policy,
      reader: this.freshness.requestReader(consistency, policy.beganAt),
    };
  }

  /**
   * Prepares a read that is made inside a load. The check assumes that a loaded value includes
   * every write from before the load began. So the inner read must include them too: it is a strong
   * read, as of the start of the load. If this instance has written since then, it is as of now,
   * because a method that creates a row may go on to read it.
   *
   * It never waits for another reader's flight or lease, because that reader may be waiting for
   * this load's slot at the gate.
   */
  private inside(
    outer: LoadScope,
    policy: ReadPolicy,
  ): Pick<AppRead, 'policy' | 'reader' | 'outer'> {
    const reader = this.freshness.requestReader('strong', outer.beganAt);
    return { policy: alone(policy), reader, outer };
  }

  private consistencyOf(policy: ReadPolicy): Consistency {
    if (this.parts.callers.readsStrongly) return 'strong';
    return policy.consistency ?? this.settings.consistency;
  }

  private count(id: string, answer: Answer, { keepLocally }: ReadPolicy): void {
    this.reads[answer.source]++;
    // Only a loader can warm a key. And it would make the local copy that this reader does not want.
    const mayWarm = this.settings.loads !== 'nothing' && keepLocally !== false;
    if (answer.kind === 'found' && mayWarm) this.hotKeys.sample.add(id);
  }
}
