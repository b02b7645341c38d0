import type { Dependency } from '../../rows/watch.js';
import type { CallSettings } from '../../caches/calls.js';
import type { ValueOptions } from '../../caches/reading.js';
import { OnceLog } from '../../support/logs.js';

const CACHEABLE = Symbol('Cacheable');

type AsyncMethod = (...args: never[]) => Promise<unknown>;

export interface CacheableOptions<Method extends AsyncMethod = AsyncMethod>
  extends CallSettings, ValueOptions {
  /** The rows that the result was made from. Give `() => []` if the TTL is enough. */
  dependsOn(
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

const log = new OnceLog('Cache');

/** Caches what an async method of a provider or a controller returns, by its arguments. */
export function Cacheable<Method extends AsyncMethod>(
  options: CacheableOptions<NoInfer<Method>>,
): (target: object, name: string | symbol, descriptor: TypedPropertyDescriptor<Method>) => void {
  return (target, name, descriptor) => {
    const original = descriptor.value!;
    const described = `${target.constructor.name}.${String(name)}`;
    if (typeof options?.dependsOn !== 'function') {
      throw new Error(`@Cacheable() on ${described} needs dependsOn, a function.`);
    }
    const onUnbound = (): void =>
      log.warn(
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
