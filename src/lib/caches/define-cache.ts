import type { InjectionToken } from '@nestjs/common';
import type { Dependency } from '../rows/watch.js';
import type { CacheOptions } from './cache-settings.js';
import type { AsJson } from './values/codec.js';
import type { KeyType } from './keys.js';

/**
 * The types of the injected services. A class token gives its instance type. For any other token,
 * write the parameter's type yourself.
 */
type Injected<Tokens extends readonly unknown[]> = {
  -readonly [Index in keyof Tokens]: Tokens[Index] extends abstract new (
    ...args: never[]
  ) => infer Instance
    ? Instance
    : never;
};

type Absent = null | undefined;
type Integer = number | bigint | string;

/** A value has exactly one loader. It runs outside the caller's async context. */
type Loader<Key, Value, Services extends unknown[]> =
  | {
      /**
       * Reads many keys in one query. Gives a `Map`, or pairs. Keys that are left out are absent.
       */
      load(
        this: void,
        keys: Key[],
        ...services: Services
      ): Promise<Iterable<readonly [NoInfer<Key>, Value | Absent]>>;
      loadOne?: never;
      /** One query serves many keys here, so its SQL cannot show what each of them depends on. */
      dependsOn: unknown;
    }
  | {
      /** For a list or a count, where each key needs a query of its own. */
      loadOne(this: void, key: Key, ...services: Services): Promise<Value | Absent>;
      load?: never;
    };

/** What `with` may change. */
type Tuning = Omit<CacheOptions, 'serialize' | 'notFound'>;

export type CacheSpec<Key, Value, Stored, Tokens extends readonly InjectionToken[]> = Omit<
  CacheOptions,
  'serialize'
> & {
  /** It is part of the cache's Redis keys, tags and metrics. */
  name: string;
  key: KeyType<Key>;
  /** Providers from any module, which the loader gets after its keys. */
  inject?: Tokens;
  /**
   * The rows that a value was made from. It is also called for absent keys. Give `() => []` if your
   * writes call `tx.invalidate` for this cache, or if its TTL is enough. With `loadOne`, the
   * default is to derive them from its SQL.
   */
  dependsOn?(this: void, key: Key, value: Value | undefined): readonly Dependency[];
  /** Turns a loaded value into what is stored. */
  serialize?(this: void, value: Value): Stored;
  /** The keys that exist, a page at a time in a fixed order. It gives the cache a Bloom filter. */
  listKeys?(
    this: void,
    after: Key | undefined,
    limit: number,
    ...services: Injected<Tokens>
  ): Promise<Key[]>;
  /**
   * For whole numbers that only grow: the highest key. With it, the Bloom filter lets rows that
   * plain SQL inserts through at once, and not only after its next rebuild.
   */
  highestKey?(this: void, ...services: Injected<Tokens>): Promise<Integer | Absent>;
} & Loader<Key, Value, Injected<Tokens>>;

export type AnySpec = CacheSpec<unknown, unknown, unknown, InjectionToken[]>;

/** A cache's name, key and value, for the compiler to check. `defineCache` makes one. */
export class DefinedCache<Key = unknown, Value = unknown> {
  /** Exists only for type inference, and is never set. */
  declare readonly value?: Value;
  readonly name: string;
  readonly key: KeyType<Key>;

  /** The cache as `defineCache` gave it, before any `with`. */
  readonly original: DefinedCache;

  constructor(
    readonly spec: AnySpec,
    original?: DefinedCache,
  ) {
    this.original = original ?? (this as DefinedCache);
    this.name = spec.name;
    this.key = spec.key as KeyType<Key>;
    const mistake = mistakeIn(spec);
    if (mistake) throw new Error(`defineCache({ name: '${spec.name}' }) ${mistake}.`);
  }

  /** The same cache with other options, such as those from the app's configuration. For `forFeature`. */
  with(tuning: Tuning): DefinedCache<Key, Value> {
    // A setting that the configuration lacks must not undo what the cache has declared.
    const given = Object.entries(tuning).filter(([, value]) => value !== undefined);
    return new DefinedCache({ ...this.spec, ...Object.fromEntries(given) }, this.original);
  }
}

/**
 * Defines a cache with every defence on. List the result in `forFeature`, and read it with
 * `CacheService`.
 */
export function defineCache<
  Key,
  Value,
  Stored = Value,
  const Tokens extends readonly InjectionToken[] = [],
>(spec: CacheSpec<Key, Value, Stored, Tokens>): DefinedCache<Key, AsJson<Awaited<Stored>>> {
  return new DefinedCache(spec as unknown as AnySpec);
}

function mistakeIn(spec: AnySpec): string | undefined {
  if (typeof spec.name !== 'string') return 'needs a name';
  if (typeof spec.key?.parse !== 'function')
    return 'needs a key, such as keys.integer or keys.text';
  if ([spec.load, spec.loadOne].filter((one) => typeof one === 'function').length !== 1) {
    return 'needs one loader: load or loadOne';
  }
  const mayDerive = spec.dependsOn === undefined && spec.loadOne && !spec.listKeys;
  if (typeof spec.dependsOn !== 'function' && !mayDerive)
    return 'needs dependsOn, a function, unless it has loadOne and no listKeys';
  if (spec.inject?.some((token) => token === undefined)) {
    return 'has undefined in inject. Its file and that of the provider probably import each other';
  }
  if (spec.highestKey && !spec.listKeys) return 'needs listKeys, if it has highestKey';
  if (spec.listKeys && spec.key.isText) {
    return 'cannot have listKeys with a text key: the filter would hide a row that is asked for in another letter case';
  }
  return undefined;
}
