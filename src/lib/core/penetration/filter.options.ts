/** How a cache lists the keys that exist. */
export interface KeyIndex {
  /** The next keys, in any fixed order, spelt as `parseKey` spells them. */
  page(after: string | undefined, limit: number): Promise<string[]>;
  /**
   * For integer keys that only grow: the highest one. With it, rows that plain SQL inserts are
   * found at once, and not only after the next rebuild.
   */
  highest?(): Promise<string | undefined>;
}

export type FilterBackend = 'bitmap' | 'redis-bloom';

export interface FilterOptions {
  /** `bitmap` (default) works on any Redis. `redis-bloom` needs the `BF.*` commands. */
  backend?: FilterBackend;
  /** The false positive rate when the filter is full. Default 0.001. */
  falsePositiveRate?: number;
  /** A rebuild is the only way for a filter to forget deleted keys. Default 1 h. */
  rebuildEveryMs?: number;
}
