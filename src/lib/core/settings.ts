import type { Consistency } from './log/reader.js';
import type { ReadDefences } from './read-request.js';

export type Strategy = 'mutex' | 'logical-expiry';

/** What every kind of cache may set. */
export interface CacheTuning {
  /**
   * Keeps the entries across deploys. Raise it when the stored shape, or what it depends on,
   * changes. By default, any change to the app's code or entities starts new entries.
   */
  version?: number;
  /**
   * How long a read waits for its value. A load that takes longer is still stored. Default: the
   * `timeoutMs` of `forRoot`, or no limit.
   */
  timeoutMs?: number;
  /**
   * What happens when an entry has expired. With `mutex`, readers wait for the reload. With
   * `logical-expiry` (default), they get the old value, marked as stale, while it is reloaded.
   */
  strategy?: Strategy;
  /** By default, routes and code that serves a GET read `bounded`, and other code `strong`. */
  consistency?: Consistency;
  /** An entry in Redis expires after this long (default 5 min), plus a random part of the jitter. */
  ttlMs?: number;
  /** Default: two fifths of `ttlMs`. */
  ttlJitterMs?: number;
  /** Default 30 s. */
  localTtlMs?: number;
  /** Default 1 min, or `ttlMs` if that is shorter. */
  absentTtlMs?: number;
  /** How long after it expires a copy may still be served, marked as stale. Default 10 min. */
  graceMs?: number;
  /** The limit of this cache's local copies, within `localTotalBytes`. Default 32 MiB. */
  localMaxBytes?: number;
  /** A larger value is not stored in Redis. Default 1 MiB. */
  maxEntryBytes?: number;
  /**
   * Limits the loads of keys that clients can invent and that no Bloom filter can rule out, such as
   * the cursors of a list. Each instance sends at most this many queries a second for keys that
   * have no copy, not even an outdated one. Further reads wait, and get a 503 if the cache has a
   * `timeoutMs`. By default only the gate's limits apply.
   */
  newKeysPerSecond?: number;
  /** Defences to switch off, as `{ localCache: false }`. A route's decorators override them. */
  defences?: Partial<ReadDefences>;
}

type WithoutDefault = 'version' | 'newKeysPerSecond';

/** A cache's tuning with its defaults filled in, and what else the read path must know of it. */
export interface ReadSettings
  extends Required<Omit<CacheTuning, WithoutDefault>>, Pick<CacheTuning, WithoutDefault> {
  name: string;
  /**
   * What the loader can load in one query. `nothing` means that the cache has no loader, and each
   * caller supplies the function that loads its value.
   */
  loads: 'batches' | 'one-key' | 'nothing';
  /** Whether a miss ends only when Redis has its value. An answer that says `stored` must know. */
  waitsForFill: boolean;
  /** Gives the tags that every copy of the key begins with. The key's own tag is the first. */
  tagsOf: (key: string) => string[];
  /** The name that its entries have in Redis. */
  entriesName: () => string;
}
