import type { Change } from './change.js';

/** All that this folder needs from the caches. `Invalidator` provides it. */
export abstract class Caches {
  /** A cache's `parseKey`. Throws if there is no such cache. */
  abstract keyParser(cache: string): (raw: string) => string;

  /** Deletes the keys from Redis and from every local cache. It is safe to repeat. */
  abstract invalidate(changes: Change[]): Promise<void>;
}
