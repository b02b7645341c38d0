import { Injectable } from '@nestjs/common';
import { keyOfEntry } from '../core/copies/entry-id.js';
import { BloomFilter } from '../core/penetration/bloom-filter.js';
import { ChangeFeed, ExistingKeys } from '../core/penetration/existing-keys.js';
import { ReadPath } from '../core/read.js';
import { Shared } from '../core/shared.js';
import { Deriver } from '../derived/deriver.js';
import { HotKeys } from '../hot-keys/hot-keys.js';
import { WatchedTables } from '../rows/watched-tables.js';
import { SlowReads } from '../support/tracing/slow-reads.js';
import { AppOrigin, keyPagesOf } from './app-origin.js';
import { Build } from './build.js';
import type { CacheSettings, RouteSource } from './cache-settings.js';
import { Cache } from './cache.js';
import { Callers } from './callers.js';
import { LoadScopes } from './load-scope.js';
import { Misses } from './misses.js';
import { keepingWaiver, Packer } from './packer.js';

/** Puts a cache together: the core's read path, and the features that stand beside it. */
@Injectable()
export class CacheFactory {
  constructor(
    private readonly shared: Shared,
    private readonly feed: ChangeFeed,
    private readonly tables: WatchedTables,
    private readonly deriver: Deriver,
    private readonly scopes: LoadScopes,
    private readonly callers: Callers,
    private readonly build: Build,
    private readonly slowReads: SlowReads,
  ) {}

  create(settings: CacheSettings): Cache {
    this.shared.gate.enlist(settings.name, settings.newKeysPerSecond);
    return this.assemble(settings, this.createFilter(settings));
  }

  /**
   * Gives a route entries of its own, because their values or their form differ from the cache's.
   * They have the cache's tags, so whatever outdates the cache's entries outdates them too.
   */
  createForRoute(
    cache: Cache,
    route: RouteSource,
    filledBy: 'loader' | 'handler',
    codec = cache.settings.codec,
  ): Cache {
    // No refresh can run without a request, so readers wait for an entry that has expired.
    const byHandler = filledBy === 'handler' && ({ loads: 'nothing', strategy: 'mutex' } as const);
    const own = this.assemble({ ...cache.settings, route, codec, ...byHandler }, cache.filter);
    cache.routes.push(own);
    return own;
  }

  private assemble(given: CacheSettings, filter: BloomFilter | undefined): Cache {
    const { shared, scopes, callers, slowReads } = this;
    const settings = {
      ...byEntryId(given),
      timeoutMs: given.timeoutMs === Infinity ? shared.gate.timeoutMs : given.timeoutMs,
      entriesName: this.build.entriesName(given),
    };
    const misses = new Misses(settings.tagsOf, shared);
    const packer = new Packer(settings, this.tables, this.deriver, shared.switches);
    const origin = new AppOrigin(settings, scopes, packer, misses);
    const path = new ReadPath(settings, origin, filter, shared);
    const hotKeys = new HotKeys(settings, path, shared);
    const parts = {
      path,
      origin,
      misses,
      history: packer.history,
      filter,
      hotKeys,
      shared,
      scopes,
      callers,
      slowReads,
    };
    return new Cache(settings, parts);
  }

  private createFilter(settings: CacheSettings): BloomFilter | undefined {
    const { name, keys, filter: options, dependsOn, tagsOf } = settings;
    if (!keys) return undefined;
    this.shared.redis.require(`The Bloom filter of "${name}"`);
    const index = { ...keys, page: keyPagesOf(keys, this.scopes) };
    const existing = new ExistingKeys(name, index, this.feed, this.shared);
    const tagsOfAbsent = (key: string): string[] => [
      ...tagsOf(key),
      ...this.tables.tagsOf(dependsOn?.(key, undefined) ?? []),
    ];
    const filterName = this.build.filterName(settings);
    return new BloomFilter(filterName, options, existing, tagsOfAbsent, this.shared);
  }
}

/** The same settings, for the read path, which gives their functions entry ids in place of keys. */
function byEntryId(settings: CacheSettings): CacheSettings {
  const { tagsOf, dependsOn, load } = settings;
  return {
    ...settings,
    tagsOf: (id) => tagsOf(keyOfEntry(id)),
    dependsOn:
      dependsOn && keepingWaiver(dependsOn, (id, value) => dependsOn(keyOfEntry(id), value)),
    // A loader sees no caller, so its value depends on the key alone. One query serves all tenants.
    async load(ids) {
      const values = await load([...new Set(ids.map(keyOfEntry))]);
      return new Map(ids.map((id) => [id, values.get(keyOfEntry(id))]));
    },
  };
}
