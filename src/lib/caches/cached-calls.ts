import { Inject, Injectable, type Type } from '@nestjs/common';
import type { Consistency } from '../core/log/reader.js';
import { OwnWrites } from '../rows/own-writes.js';
import type { Dependency } from '../rows/watch.js';
import { WatchedTables } from '../rows/watched-tables.js';
import { Transactions } from '../transactions/transactions.js';
import { Database } from '../stores/database/database.js';
import { apartFromLoads } from '../host/async-contexts.js';
import { currentRequest, HostRequests } from '../host/requests.js';
import { Clock } from '../support/clock.js';
import { Switches } from '../support/defences.js';
import { OnceLog } from '../support/logs.js';
import { BREAKWATER_OPTIONS } from '../support/options.js';
import { CacheFactory } from './cache-factory.js';
import { CacheRegistry } from './cache-registry.js';
import type { CacheTuning } from '../core/settings.js';
import { withDefaults } from './cache-settings.js';
import type { Cache } from './cache.js';
import { type Handler, type LoadScope, LoadScopes } from './load-scope.js';
import { declaredTables } from './packer.js';
import { CallKey, isPlainData, leftOutOf } from './call-key.js';
import { exactCodec, UnmetClass } from './values/exact-codec.js';
import { mayDependOn, readingOf, valueOf, type ValueOptions } from './reading.js';

/** A method that calls itself is cached this many levels deep, and runs uncached below. */
const MAX_CACHED_DEPTH = 16;

export interface CallerOptions {
  /** What the async context adds to the key of every `@Cacheable` method and `getOrLoad`. */
  tenant?: () => unknown;
  /** Whether the caller is in a transaction of a driver that Breakwater does not hear. */
  inTransaction?: () => boolean;
}

export interface CallSettings extends Omit<CacheTuning, 'strategy'> {
  /** Needed only to tell apart two classes with one name and the same code. */
  classes?: readonly Type<object>[];
}

/** One call of a decorated method, or of `getOrLoad`. */
export interface CachedCall<Value> extends ValueOptions {
  key(): unknown;
  /** The method's arguments, if a `key` function chooses among them. */
  args?: readonly unknown[];
  /** Whether the key holds all that the caller passes in. */
  isKeyComplete?: boolean;
  /** `keyAsCalled` is a copy of the key, given if the caller has changed the original since. */
  load(keyAsCalled?: unknown): Promise<Value>;
  /** Without it, the dependencies are derived from the load's statements. */
  dependsOn?: (value: Value) => readonly Dependency[];
}

/** Caches whose values are loaded by their callers, each in its own async context. */
@Injectable()
export class CachedCalls {
  private readonly logger = new OnceLog('Cache');

  constructor(
    @Inject(BREAKWATER_OPTIONS) private readonly options: CallerOptions,
    private readonly factory: CacheFactory,
    private readonly registry: CacheRegistry,
    private readonly tables: WatchedTables,
    private readonly transactions: Transactions,
    private readonly ownWrites: OwnWrites,
    private readonly clock: Clock,
    private readonly scopes: LoadScopes,
    private readonly database: Database,
    private readonly switches: Switches,
    private readonly requests: HostRequests,
  ) {}

  /** `sources` are the app's functions that make its values. */
  createCache(name: string, { classes = [], ...tuning }: CallSettings, sources: unknown[]): Cache {
    const cache = this.factory.create({
      // No refresh can run without a caller, so readers wait for an entry that has expired.
      ...withDefaults(name, { ...tuning, strategy: 'mutex' }),
      waitsForFill: false,
      sources: { values: sources },
      codec: exactCodec([...classes, ...this.database.entityClasses]),
    });
    this.registry.add(cache);
    return cache;
  }

  /**
   * Code that reads a row in order to save it, or to check a password, must not get one that is a
   * second old. So unless the app has chosen, only code that serves a read gets a bounded read.
   */
  consistencyFor(asked: Consistency | undefined): Consistency {
    this.requests.follow();
    return asked ?? (currentRequest()?.onlyReads ? 'bounded' : 'strong');
  }

  async run<Value>(cache: Cache, call: CachedCall<Value>): Promise<Value> {
    const options = { consistency: this.consistencyFor(call.consistency) };
    const mayHideRows = !call.dependsOn || !currentRequest();
    const leftOut = call.args && mayHideRows ? leftOutOf(call.key(), call.args) : [];
    const key = this.isBypassed() ? undefined : this.keyOf(cache, call, leftOut);
    if (key === undefined) return this.runUncached(call);
    const hasChanged = (): boolean => this.keyOf(cache, call, leftOut)?.text !== key.text;
    const uncommitted = this.ownWrites.uncommittedForCaller();
    let hasRun = false;
    const handler: Handler = async (scope) => {
      // The method runs after the lookup in Redis. By then its caller may have reused the
      // arguments.
      const wasChanged = hasChanged();
      hasRun = true;
      const value = await this.loadIn(scope, call, wasChanged ? key.restore()[0] : undefined);
      if (wasChanged || hasChanged())
        scope.privateBecause = 'its arguments were changed during the call';
      return value;
    };
    handler.seesMoreThanKey = !call.isKeyComplete;
    try {
      const soon = readingOf<Value>(cache, cache.ask(key.text, options, handler), null);
      const reading = 'then' in soon ? await soon : soon;
      if (!uncommitted || hasRun || !mayDependOn(cache, key.text, uncommitted, this.clock.now())) {
        return valueOf(reading, call);
      }
    } catch (error) {
      if (!(error instanceof UnmetClass)) throw error;
      const value = await this.runUncached(call);
      error.learnFrom(value);
      return value;
    }
    return this.runUncached(call);
  }

  /** A load that makes this call still has to depend on what the call read. */
  runUncached<Value>(call: CachedCall<Value>): Promise<Value> {
    const { current } = this.scopes;
    return current ? this.loadIn(current, call) : call.load();
  }

  /** Gives nothing if no key can safely distinguish this call from others. */
  private keyOf(
    cache: Cache,
    call: Pick<CachedCall<unknown>, 'key'>,
    leftOut: unknown[],
  ): CallKey | undefined {
    const { tenant } = this.options;
    const uncached = (reason: string): undefined => {
      this.logger.warn(`Calls of "${cache.name}" are not cached, because ${reason}.`);
      cache.history.noteNotStored(reason);
    };
    if (!leftOut.every(isPlainData)) {
      return uncached(
        '`key` leaves out an argument that is not plain data, and that may have been read before a ' +
          'write. Pass its id instead, and read it inside the method',
      );
    }
    const parts = [call.key()];
    try {
      if (tenant) parts.push(tenant());
    } catch {
      // It may work only in a request. The method must still work in a job, or in a loader.
      return uncached('the `tenant` function throws for their caller');
    }
    // A plain object may be a row too. As part of the key, it can be as old as it likes.
    parts.push(...leftOut);
    try {
      return new CallKey(parts);
    } catch {
      return uncached('an argument is not plain data. Give it a `key` function');
    }
  }

  /** Whether to skip the cache. For example, a caller in a transaction must see its own writes. */
  private isBypassed(): boolean {
    const { inTransaction } = this.options;
    return (
      !this.switches.isOn('cache') ||
      (this.scopes.current?.depth ?? 0) >= MAX_CACHED_DEPTH ||
      this.transactions.isOpen ||
      (inTransaction !== undefined && apartFromLoads(inTransaction) === true)
    );
  }

  private async loadIn<Value>(
    scope: LoadScope,
    call: CachedCall<Value>,
    keyAsCalled?: unknown,
  ): Promise<Value> {
    const { dependsOn } = call;
    scope.derives ||= !dependsOn;
    const value = await call.load(keyAsCalled);
    if (!dependsOn) return value;
    try {
      const rows = dependsOn(value);
      scope.dependOn(this.tables.tagsOf(rows));
      scope.declaredTables = declaredTables(this.tables, dependsOn, rows, scope.declaredTables);
    } catch (error) {
      scope.privateBecause = (error as Error).message;
    }
    return value;
  }
}
