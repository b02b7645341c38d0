import { Inject, Injectable, type Type } from '@nestjs/common';
import type { Dependency } from '../../changes/rows/watch.js';
import { WatchedTables } from '../../changes/rows/watched-tables.js';
import { Transactions } from '../../changes/transactions.js';
import { Database } from '../../database/database.js';
import { Ambient } from '../../support/ambient.js';
import { Switches } from '../../support/defences.js';
import { OnceLog } from '../../support/once-log.js';
import { BREAKWATER_OPTIONS } from '../../support/options-token.js';
import { CacheFactory } from '../cache-factory.js';
import { CacheRegistry } from '../cache-registry.js';
import { type CacheTuning, withDefaults } from '../cache.definition.js';
import type { Cache } from '../cache.js';
import { type LoadScope, LoadScopes } from '../load-scope.js';
import type { ReadOptions } from '../read-policy.js';
import { CallKey } from './call-key.js';
import { exactCodec } from './exact-codec.js';
import { readingOf, valueOf, type ValueOptions } from './reading.js';

/** A method that calls itself is cached this many levels deep, and runs uncached below. */
const MAX_CACHED_DEPTH = 16;

export interface CallerOptions {
  /** What the async context adds to the key of every `@Cacheable` method and `getOrLoad`. */
  tenant?: () => unknown;
  /**
   * Whether the caller is in a transaction that `dataSource.manager` does not show, as with
   * nestjs-cls.
   */
  inTransaction?: () => boolean;
}

export interface CallSettings extends Omit<CacheTuning, 'strategy'> {
  /** Classes whose instances a value may hold, besides the DataSource's entities. */
  classes?: readonly Type<object>[];
}

/** One call of a decorated method, or of `getOrLoad`. */
export interface Call<Value> extends ValueOptions {
  key(): unknown;
  /** `keyAsCalled` is a copy of the key, given if the caller has changed the original since. */
  load(keyAsCalled?: unknown): Promise<Value>;
  dependsOn(value: Value): readonly Dependency[];
}

/** Caches whose values are loaded by their callers, each in its own async context. */
@Injectable()
export class Calls {
  /**
   * Set at boot if the app uses a library that keeps request state in async context. Calls are then
   * cached only if the app has given a `tenant` function.
   */
  unknownContext: string | undefined;
  /** Set inside `CacheService.strongly`, where every read is a strong read. */
  readonly strong = new Ambient<ReadOptions>();
  private readonly log = new OnceLog('Cache');

  constructor(
    @Inject(BREAKWATER_OPTIONS) private readonly options: CallerOptions,
    private readonly factory: CacheFactory,
    private readonly registry: CacheRegistry,
    private readonly tables: WatchedTables,
    private readonly transactions: Transactions,
    private readonly scopes: LoadScopes,
    private readonly database: Database,
    private readonly switches: Switches,
  ) {}

  createCache(name: string, { classes = [], ...tuning }: CallSettings): Cache {
    const load = (): Promise<never> =>
      Promise.reject(new Error(`Only its callers can load "${name}".`));
    const cache = this.factory.create({
      // No refresh can run without a caller, so readers wait for an entry that has expired.
      ...withDefaults(name, { ...tuning, load, strategy: 'mutex' }),
      loads: 'nothing',
      codec: exactCodec([...classes, ...this.database.entityClasses]),
    });
    this.registry.add(cache);
    return cache;
  }

  async run<Value>(cache: Cache, call: Call<Value>): Promise<Value> {
    const key = this.isBypassed() ? undefined : this.keyOf(cache, call);
    if (key === undefined) return this.runUncached(call);
    const hasChanged = (): boolean => this.keyOf(cache, call)?.text !== key.text;
    const answering = cache.get(key.text, this.strong.current ?? call, async (scope) => {
      // The method runs after the lookup in Redis. By then its caller may have reused the
      // arguments.
      const wasChanged = hasChanged();
      const value = await this.loadIn(scope, call, wasChanged ? key.restore()[0] : undefined);
      if (wasChanged || hasChanged())
        scope.privateBecause = 'its arguments were changed during the call';
      return value;
    });
    return valueOf(await readingOf(cache, answering, null), call) as Value;
  }

  /** A load that makes this call still has to depend on what the call read. */
  runUncached<Value>(call: Call<Value>): Promise<Value> {
    const { current } = this.scopes;
    return current ? this.loadIn(current, call) : call.load();
  }

  /** Gives nothing if no key can safely distinguish this call from others. */
  private keyOf(cache: Cache, call: Pick<Call<unknown>, 'key'>): CallKey | undefined {
    const { tenant } = this.options;
    const uncached = `Calls of "${cache.name}" are not cached`;
    if (this.unknownContext && !tenant) {
      this.log.warn(
        `${uncached}: the app has ${this.unknownContext}, so an answer may depend on who asks. ` +
          'Give BreakwaterModule.forRoot a `tenant` function. It may return nothing.',
      );
      return undefined;
    }
    const parts = [call.key(), ...(tenant ? [tenant()] : [])];
    try {
      return new CallKey(parts);
    } catch {
      this.log.warn(
        `${uncached}, because an argument is not plain data. Give it a \`key\` function.`,
      );
      return undefined;
    }
  }

  /** Whether to skip the cache. For example, a caller in a transaction must see its own writes. */
  private isBypassed(): boolean {
    return (
      !this.switches.isOn('cache') ||
      (this.scopes.current?.depth ?? 0) >= MAX_CACHED_DEPTH ||
      this.transactions.isOpen ||
      this.options.inTransaction?.() === true
    );
  }

  private async loadIn<Value>(
    scope: LoadScope,
    call: Call<Value>,
    keyAsCalled?: unknown,
  ): Promise<Value> {
    const value = await call.load(keyAsCalled);
    try {
      const rows = call.dependsOn(value);
      scope.dependOn(this.tables.tagsOf(rows));
      if (rows.length > 0) this.scopes.doubtIfUnheard(scope);
    } catch (error) {
      scope.privateBecause = (error as Error).message;
    }
    return value;
  }
}
