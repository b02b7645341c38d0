import { type DynamicModule, type FactoryProvider, Module } from '@nestjs/common';
import { CacheCoreModule } from './cache-core.module.js';
import { CacheRegistry, cacheToken } from '../../cache/cache-registry.js';
import { CacheFactory } from '../../cache/cache-factory.js';
import { type CacheDefinition, withDefaults } from '../../cache/cache.definition.js';
import type { Cache } from '../../cache/cache.js';

export interface CacheFeature<T>
  extends
    Pick<FactoryProvider<CacheDefinition<T>>, 'inject' | 'useFactory'>,
    Pick<DynamicModule, 'imports'> {
  /** What `@Cached`, `@InjectCache` and `tx.invalidate` call it. It is part of its Redis keys. */
  name: string;
}

/** A module that declares one cache, and lets any other module inject it. */
export function cacheFeatureModule<T>(feature: CacheFeature<T>): DynamicModule {
  const { name, imports = [], inject, useFactory } = feature;
  const definitionToken = Symbol(`definition of ${name}`);
  const createCache = (
    definition: CacheDefinition<T>,
    factory: CacheFactory,
    registry: CacheRegistry,
  ): Cache<T> => {
    const cache = factory.create(withDefaults(name, definition));
    registry.add(cache);
    return cache;
  };
  return {
    module: CacheFeatureModule,
    global: true,
    imports: [CacheCoreModule, ...imports],
    providers: [
      { provide: definitionToken, inject, useFactory },
      {
        provide: cacheToken(name),
        inject: [definitionToken, CacheFactory, CacheRegistry],
        useFactory: createCache,
      },
    ],
    exports: [cacheToken(name)],
  };
}

@Module({})
class CacheFeatureModule {}
