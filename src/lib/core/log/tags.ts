// A tag names something that can change. `product:7` is one key of the cache `product`. The bare
// name `product` is that cache's wide tag: a change to it outdates every copy in the cache.
// Tables have tags too, which start with `@`: see `row-tags.ts`.
import { chunks } from '../../support/chunks.js';

/** Past this many tags of one cache, reloading the cache costs less than naming them all. */
export const MAX_TAGS_PER_CACHE = 20_000;

export function keyTag(cache: string, key: string): string {
  return `${cache}:${key}`;
}

/**
 * Gives the part before the first colon, since a cache's name has none. A wide tag gives itself.
 */
export function wideTagOf(tag: string): string {
  const colon = tag.indexOf(':');
  return colon < 0 ? tag : tag.slice(0, colon);
}

/**
 * `product:` changes whenever any tag of `product` does. No write names it; copies depend on it.
 */
export function anyTagOf(tag: string): string {
  return `${wideTagOf(tag)}:`;
}

/** Changes when a write names keys of the cache, and does not say which rows it changed. */
export function keysOnlyTag(cache: string): string {
  return `${cache}+`;
}

/** The wide tag of the table or the cache that a tag is about. `product+` is about `product`. */
export function subjectOf(tag: string): string {
  const wide = wideTagOf(tag);
  return isOfTable(wide) ? wide : wide.replace(/[+~]$/, '');
}

/** A cache's name has no `@`. */
export function isOfTable(tag: string): boolean {
  return tag.startsWith('@');
}

/** A cache's name is its wide tag. */
export function isCacheName(tag: string): boolean {
  return /^[\w.-]+$/.test(tag);
}

export function isKeyTag(tag: string): boolean {
  return !isWide(tag) && !isOfTable(tag);
}

export function isWide(tag: string): boolean {
  return !tag.includes(':');
}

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

export function tagsOf(changes: Change[]): string[] {
  return changes.flatMap(({ cache, keys }) => keys.map((key) => keyTag(cache, key)));
}

/** The keys that the tags name, by cache. */
export function changesOf(tags: string[]): Change[] {
  return regroup(
    tags.filter(isKeyTag).map((tag) => {
      const cache = wideTagOf(tag);
      return { cache, keys: [tag.slice(cache.length + 1)] };
    }),
  );
}

/** Removes duplicates. If a cache or a table has too many tags, its wide tag replaces them. */
export function condense(tags: string[]): string[] {
  const byWideTag = new Map<string, Set<string>>();
  for (const tag of tags) {
    const wide = wideTagOf(tag);
    byWideTag.set(wide, (byWideTag.get(wide) ?? new Set<string>()).add(tag));
  }
  return [...byWideTag].flatMap(([wide, own]) =>
    own.size > MAX_TAGS_PER_CACHE ? [wide] : [...own],
  );
}
