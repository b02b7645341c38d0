import {
  ConfigurableModuleBuilder,
  type DynamicModule,
  Global,
  Module,
  type ExistingProvider,
  type FactoryProvider,
  type Type,
} from '@nestjs/common';
import { CacheFactory } from '../../caches/cache-factory.js';
import { CacheRegistry, cacheToken } from '../../caches/cache-registry.js';
import type { Cache } from '../../caches/cache.js';
import { DefinedCache } from '../../caches/define-cache.js';
import { DefinedCaches } from '../../caches/defined-caches.js';
import { LoaderReads } from '../../caches/loader-reads.js';
import { type CacheDefinition, settingsOfNamed } from '../../caches/named-cache.js';
import { WatchedTable } from '../../rows/watch.js';
import { WatchedTables } from '../../rows/watched-tables.js';
import { BaseModule } from './base.module.js';
import { type BreakwaterOptions, GIVEN_OPTIONS } from './breakwater.options.js';
import { CacheCoreModule } from './cache-core.module.js';

const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<BreakwaterOptions>({
  optionsInjectionToken: GIVEN_OPTIONS,
})
  .setClassMethodName('forRoot')
  .setExtras({}, (module) => ({ ...module, exports: [GIVEN_OPTIONS] }))
  .build();

/** Import once, with `forRoot` or `forRootAsync`. It adds no guard or interceptor to any route. */
@Global()
@Module({ imports: [BaseModule, CacheCoreModule] })
export class BreakwaterModule extends ConfigurableModuleClass {
  static override forRoot(options: BreakwaterOptions): DynamicModule {
    // Nest 10 turns a module's values into JSON to identify it. A factory keeps it from walking
    // through the DataSource or the pool, which are large and change while the app starts.
    return this.forRootAsync({ useFactory: () => options });
  }

  /** Registers the results of `watch` and `defineCache` for the whole app. */
  static forFeature(declarations: readonly Declaration[]): DynamicModule;
  /** Declares a cache by name, once, for the whole app. */
  static forFeature<T>(feature: CacheFeature<T>): DynamicModule;
  static forFeature<T>(given: readonly Declaration[] | CacheFeature<T>): DynamicModule {
    return 'useFactory' in given ? cacheFeatureModule(given) : declarationsModule(given);
  }
}

/** What `watch` and `defineCache` give. */
export type Declaration = WatchedTable | DefinedCache;

export interface CacheFeature<T>
  extends
    Pick<FactoryProvider<CacheDefinition<T>>, 'inject' | 'useFactory'>,
    Pick<DynamicModule, 'imports'> {
  /**
   * The name used in `@Cached`, `@InjectCache` and `tx.invalidate`. It is part of the Redis keys.
   */
  name: string;
}

/** A module that declares one cache, and lets any other module inject it. */
function cacheFeatureModule<T>(feature: CacheFeature<T>): DynamicModule {
  const { name, imports = [], inject, useFactory } = feature;
  const definitionToken = Symbol(`definition of ${name}`);
  const createCache = (
    definition: CacheDefinition<T>,
    factory: CacheFactory,
    registry: CacheRegistry,
    reads: LoaderReads,
  ): Cache => {
    const cache = factory.create(settingsOfNamed(name, definition));
    registry.add(cache);
    return reads.forInjection(cache);
  };
  return {
    module: newModuleClass(),
    global: true,
    imports: [CacheCoreModule, ...imports],
    providers: [
      { provide: definitionToken, inject, useFactory },
      {
        provide: cacheToken(name),
        inject: [definitionToken, CacheFactory, CacheRegistry, LoaderReads],
        useFactory: createCache,
      },
    ],
    exports: [cacheToken(name)],
  };
}

/** A module that makes tables and caches known to the whole app. */
function declarationsModule(declarations: readonly Declaration[]): DynamicModule {
  const providers = [...new Set(declarations)].flatMap(
    (declared, index): (FactoryProvider | ExistingProvider)[] => {
      // Each declaration gets its own token. Otherwise, if two caches had the same name, Nest would
      // silently drop the first.
      const provide = Symbol('declaration');
      if (declared instanceof DefinedCache) {
        const useFactory = (caches: DefinedCaches, reads: LoaderReads): Cache =>
          reads.forInjection(caches.add(declared));
        return [
          { provide, inject: [DefinedCaches, LoaderReads], useFactory },
          { provide: cacheToken(declared.name), useExisting: provide },
        ];
      }
      if (declared instanceof WatchedTable) {
        const useFactory = (tables: WatchedTables): void => tables.add(declared);
        return [{ provide, inject: [WatchedTables], useFactory }];
      }
      throw new Error(
        `Item ${index} of BreakwaterModule.forFeature([…]) is from neither watch() nor defineCache().`,
      );
    },
  );
  const exports = providers.map(({ provide }) => provide);
  return {
    module: newModuleClass(),
    global: true,
    imports: [CacheCoreModule],
    providers,
    exports,
  };
}

/**
 * Nest 10 treats two dynamic modules of one class as the same module if their JSON is equal, and
 * drops the second. Two lists of tables have equal JSON, so each module gets its own class.
 */
function newModuleClass(): Type {
  @Module({})
  class CacheFeatureModule {}
  return CacheFeatureModule;
}
