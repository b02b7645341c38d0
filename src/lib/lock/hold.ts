/** Permission to do some work, until `release()` or until the signal aborts. */
export interface Hold {
  readonly signal: AbortSignal;
  /** Safe to repeat, and never rejects. */
  release(): Promise<void>;
}

/** For work that goes ahead without a lock. It has nothing to lose, so it is never aborted. */
export function emptyHold(): Hold {
  return { signal: new AbortController().signal, release: () => Promise.resolve() };
}

/**
 * Runs `work`, then releases the hold. The result is always that of `work`, even if the lock was
 * lost. Otherwise a committed write could be reported as failed.
 */
export async function whileHolding<T>(
  hold: Hold,
  work: (signal: AbortSignal) => T | Promise<T>,
): Promise<T> {
  try {
    return await work(hold.signal);
  } finally {
    await hold.release();
  }
}
