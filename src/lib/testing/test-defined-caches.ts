import { Injectable } from '@nestjs/common';
import { ModuleRef } from '@nestjs/core';
import type { Cache } from '../caches/cache.js';
import type { DefinedCache } from '../caches/define-cache.js';
import { type DefinedCaches, settingsOf } from '../caches/defined-caches.js';
import { CacheFactory } from '../caches/cache-factory.js';
import { CacheRegistry } from '../caches/cache-registry.js';
import { singleton } from '../nest/support/wiring.js';

/** Serves any defined cache, so that a test need not list the ones that it reads. */
@Injectable()
export class TestDefinedCaches implements Pick<DefinedCaches, 'add' | 'of'> {
  constructor(
    private readonly factory: CacheFactory,
    private readonly registry: CacheRegistry,
    private readonly moduleRef: ModuleRef,
  ) {}

  add(defined: DefinedCache): Cache {
    const cache = this.of(defined);
    this.registry.add(cache);
    return cache;
  }

  of(defined: DefinedCache): Cache {
    const { name, spec } = defined;
    // Looked up for each load: most unit tests never call `init()`, so no boot step can do it.
    const services = (): never[] =>
      (spec.inject ?? []).map(
        (token) => singleton(this.moduleRef, token, `The cache "${name}"`) as never,
      );
    return this.factory.create(settingsOf(defined, services));
  }
}
