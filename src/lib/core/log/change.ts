import { chunks } from '../../support/chunks.js';

/** Keys of one cache whose rows were created, changed or deleted. */
export interface Change {
  cache: string;
  keys: string[];
}

/** One change for each cache, without repeats, cut into pieces of at most `size` keys. */
export function regroup(changes: Change[], size = Infinity): Change[] {
  const byCache = new Map<string, Set<string>>();
  for (const { cache, keys } of changes) {
    const known = byCache.get(cache) ?? new Set();
    for (const key of keys) known.add(key);
    byCache.set(cache, known);
  }
  return [...byCache].flatMap(([cache, keys]) =>
    chunks([...keys], size).map((piece) => ({ cache, keys: piece })),
  );
}
