import type { DiscoveryService } from '@nestjs/core';
import type { CallSettings, CachedCalls } from '../caches/cached-calls.js';
import { keepingWaiver } from '../caches/packer.js';
import type { ValueOptions } from '../caches/reading.js';
import type { Dependency } from '../rows/watch.js';
import { OnceLog } from '../support/logs.js';
import { effectOf } from './handler-kind.js';
import { type AppObject, instancesOf } from './wiring.js';

const CACHEABLE = Symbol('Cacheable');

type AsyncMethod = (...args: never[]) => Promise<unknown>;

export interface CacheableOptions<Method extends AsyncMethod = AsyncMethod>
  extends CallSettings, ValueOptions {
  /**
   * The rows that the result was made from. By default they are derived from the SQL that the method
   * sends. Give `() => []` if the TTL is enough.
   */
  dependsOn?(
    this: void,
    args: Parameters<Method>,
    value: Awaited<ReturnType<Method>>,
  ): readonly Dependency[];
  /** Everything that the result depends on, as plain data. Default: the arguments. */
  key?(this: void, ...args: Parameters<Method>): unknown;
  /** For Redis keys, logs and metrics. Default `Module.Provider.method`. */
  name?: string;
}

/** The undecorated method, bound to its provider. */
type Original = (args: never[]) => Promise<unknown>;

/**
 * What `@Cacheable` leaves on a method. The boot gives it a cache for each provider that has it.
 */
export interface CacheableMark {
  options: CacheableOptions;
  /** The prototype that has the method. */
  target: object;
  original: AsyncMethod;
  byInstance: WeakMap<object, (args: never[], original: Original) => Promise<unknown>>;
  /** Runs for a call on an object that has no cache. */
  onUnbound: () => void;
}

const logger = new OnceLog('Cache');

/** Caches what an async method of a provider or a controller returns, by its arguments. */
export function Cacheable<Method extends AsyncMethod>(
  options: CacheableOptions<NoInfer<Method>> = {},
): (target: object, name: string | symbol, descriptor: TypedPropertyDescriptor<Method>) => void {
  return (target, name, descriptor) => {
    const original = descriptor.value!;
    const described = `${target.constructor.name}.${String(name)}`;
    if (options.dependsOn !== undefined && typeof options.dependsOn !== 'function') {
      throw new Error(`The dependsOn of @Cacheable() on ${described} must be a function.`);
    }
    const onUnbound = (): void =>
      logger.warn(
        `${described} has @Cacheable(), but is not cached: Breakwater has not booted with this ` +
          'object as a provider. In a unit test, import BreakwaterTestingModule.',
      );
    const mark: CacheableMark = { options, target, original, byInstance: new WeakMap(), onUnbound };

    function cached(this: object, ...args: never[]): Promise<unknown> {
      const run = mark.byInstance.get(this);
      if (run) return run(args, (given) => original.apply(this, given));
      mark.onUnbound();
      return original.apply(this, args);
    }

    // Nest keeps routes, guards and resolvers as metadata on the function itself.
    for (const key of Reflect.getOwnMetadataKeys(original)) {
      Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, original), cached);
    }
    Object.defineProperty(cached, 'name', { value: original.name });
    // The mark is stored on the class, because another decorator may replace the function again.
    Reflect.defineMetadata(CACHEABLE, [...marksOf(target), [String(name), mark]], target);
    descriptor.value = cached as Method;
  };
}

/** A class's decorated methods, those of its parents first. */
export function marksOf(target: object): [method: string, mark: CacheableMark][] {
  return Reflect.getMetadata(CACHEABLE, target) ?? [];
}

interface CacheableMethod extends AppObject {
  method: string;
  mark: CacheableMark;
}

function cacheableMethods(discovery: DiscoveryService): CacheableMethod[] {
  return instancesOf(discovery).flatMap((instance) =>
    marksOf(instance.object).map(([method, mark]) => ({ ...instance, method, mark })),
  );
}

export function hasCacheableMethods(discovery: DiscoveryService): boolean {
  return cacheableMethods(discovery).length > 0;
}

/** Gives every `@Cacheable` method its cache. Throws for one that cannot have one. */
export function bindCacheableMethods(
  discovery: DiscoveryService,
  calls: CachedCalls | undefined,
): void {
  const owners = new Map<string, object>();
  for (const { object, name, module, isSingleton, method, mark } of cacheableMethods(discovery)) {
    const described = `${name}.${method} has @Cacheable()`;
    if (!calls) {
      throw new Error(
        `${described}. Pass \`dataSource\`, \`pool\` or \`url\` to BreakwaterModule.forRoot.`,
      );
    }
    if (!isSingleton) {
      throw new Error(
        `${described}, but ${name} is request-scoped or transient, so its answers may depend on who ` +
          'asks. Move the method to a singleton, and pass it what it needs as arguments.',
      );
    }
    const effect = effectOf(Reflect.get(mark.target, method));
    if (effect) {
      throw new Error(
        `${described}, but it is ${effect}, and a hit would skip its work. Move what it reads ` +
          'to a method of its own, and put @Cacheable() there.',
      );
    }
    const { name: given, key, dependsOn, allowStale, consistency, ...settings } = mark.options;
    let cacheName = given ?? `${module.name}.${name}.${method}`.replace(/[^\w.-]/g, '_');
    // A method and the parent method that it overrides have the same name, and need two caches.
    while (!given && owners.get(cacheName) === object) cacheName += '_';
    if (owners.has(cacheName)) {
      throw new Error(
        `${described}, and two providers would share its cache "${cacheName}". Provide it once, ` +
          'or call CacheService.getOrLoad with a key that tells the two apart.',
      );
    }
    owners.set(cacheName, object);
    const cache = calls.createCache(cacheName, { ...settings, consistency }, [
      mark.original,
      key,
      dependsOn,
    ]);
    mark.byInstance.set(object, (args, original) =>
      calls.run(cache, {
        key: () => (key ? key(...args) : args),
        args: key && args,
        isKeyComplete: !key,
        load: (asCalled) => original(asCalled && !key ? (asCalled as never[]) : args),
        dependsOn: dependsOn && keepingWaiver(dependsOn, (value) => dependsOn(args, value)),
        allowStale,
        consistency,
      }),
    );
  }
}
