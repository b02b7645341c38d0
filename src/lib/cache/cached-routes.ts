import { Injectable, type OnModuleInit } from '@nestjs/common';
import { DiscoveryService, MetadataScanner } from '@nestjs/core';
import { Switches } from '../support/defences.js';
import type { KeySource } from '../support/http.js';
import { CacheRegistry } from './cache-registry.js';
import type { Cache } from './cache.js';
import { type ReadPolicy, resolvePolicy } from './read-policy.js';

export const CACHED = 'breakwater:cached';
export const PENETRATION = 'breakwater:penetration';
export const BREAKDOWN = 'breakwater:breakdown';
export const AVALANCHE = 'breakwater:avalanche';

export interface CachedRoute {
  cache: Cache;
  key: KeySource;
  cacheControl: string;
  policy: ReadPolicy;
}

type CachedMetadata = Omit<CachedRoute, 'cache' | 'policy'> & { cache: string };

/** Reads the decorators once, at boot, so that a mistake stops it and a request costs one lookup. */
@Injectable()
export class CachedRoutes implements OnModuleInit {
  private readonly routes = new Map<object, CachedRoute>();

  constructor(
    private readonly discovery: DiscoveryService,
    private readonly scanner: MetadataScanner,
    private readonly caches: CacheRegistry,
    private readonly switches: Switches,
  ) {}

  /** Nothing when caching is switched off. */
  of(handler: object): CachedRoute | undefined {
    return this.routes.get(handler);
  }

  onModuleInit(): void {
    for (const { metatype } of this.discovery.getControllers()) {
      const prototype = metatype?.prototype as Record<string, object>;
      for (const method of this.scanner.getAllMethodNames(prototype)) {
        this.register(prototype[method]!, `${metatype?.name}.${method}`);
      }
    }
  }

  private register(handler: object, where: string): void {
    const cached = Reflect.getMetadata(CACHED, handler) as CachedMetadata | undefined;
    const asked: Partial<ReadPolicy> = Object.assign(
      {},
      ...[PENETRATION, BREAKDOWN, AVALANCHE].map((key) => Reflect.getMetadata(key, handler)),
    );
    if (!cached) {
      if (Object.keys(asked).length === 0) return;
      throw new Error(`${where} names a cache defence but no cache. Add @Cached('name') to it.`);
    }
    const cache = this.caches.get(cached.cache);
    if (asked.bloomFilter && !cache.filter) {
      throw new Error(
        `${where} asks for a Bloom filter, but the cache "${cache.name}" cannot list its keys. ` +
          'Give it `keys`, or use @Penetration({ bloomFilter: false }).',
      );
    }
    if (!this.switches.isOn('cache')) return;
    this.routes.set(handler, { ...cached, cache, policy: resolvePolicy(asked, this.switches) });
  }
}
