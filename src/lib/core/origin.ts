import type { Slot } from './avalanche/gate.js';
import type { Content } from './copies/copy.js';
import type { OriginUnavailableException } from './errors.js';
import type { Read } from './read-request.js';

/**
 * Where a cache's values come from: the app's loader, or the method or handler of one caller. The
 * core needs to know no more. `caches/app-origin.ts` runs that code, and decides what may be stored.
 */
export interface Origin {
  /** Called once for each read that is about to load its key. */
  noteMiss(read: Read): void;
  /** True if the loader has turned out to need the async context of this read's caller. */
  needsCaller(read: Read): boolean;
  /** The same read, with the loader as its `handler`. Throws if the read has no caller. */
  forCaller(read: Read): Read;
  /** Loads the keys of these reads, in one query. */
  query(reads: Read[], slot: Slot | undefined): Promise<Results>;
}

export interface Results {
  /** Throws `NotCacheable` for a value that must not be stored. */
  valueFor(read: Read): Loaded;
}

/** A value in the form in which it is stored. */
export interface Loaded {
  content: Content;
  /** What it depends on. The tag of its own key is the first. */
  tags: string[];
  /** Set if `tags` name whole tables, until further queries have found the rows. It never rejects. */
  narrowerTags?: Promise<string[]>;
  /** It must expire by then, because it was made from the clock, or from other caches' values. */
  expiresAt: number;
  /** Set if one of those values was marked as stale. */
  staleBecause: OriginUnavailableException['reason'] | undefined;
}
