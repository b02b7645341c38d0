import { ConfigurableModuleBuilder, type DynamicModule, Global, Module } from '@nestjs/common';
import { BaseModule } from './base.module.js';
import { type BreakwaterOptions, GIVEN_OPTIONS } from './breakwater.options.js';
import {
  type CacheFeature,
  cacheFeatureModule,
  type Declaration,
  declarationsModule,
} from './cache-feature.js';

const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<BreakwaterOptions>({
  optionsInjectionToken: GIVEN_OPTIONS,
})
  .setClassMethodName('forRoot')
  .setExtras({}, (module) => ({ ...module, exports: [GIVEN_OPTIONS] }))
  .build();

/** Import once, with `forRoot` or `forRootAsync`. It adds no guard or interceptor to any route. */
@Global()
@Module({ imports: [BaseModule] })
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
