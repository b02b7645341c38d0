import type { Slot } from './avalanche/gate.js';
import type { Content } from './copies/copy.js';
import type { OriginUnavailableException } from './errors.js';
import type { Read } from './read-request.js';

/**
 * Where a cache's values come from: the app's loader, or the method or handler of one caller. The
 * core needs to know no more. `caches/app-origin.ts` runs that code, and decides what may be stored.
 */
export interface Origin {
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
  /** It must expire by then, because it was made from the clock, or from other caches' values. */
  freshUntil: number;
  /** Set if one of those values was marked as stale. */
  staleBecause: OriginUnavailableException['reason'] | undefined;
}
