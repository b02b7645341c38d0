import type { DataSource } from 'typeorm';

/**
 * TypeORM's own query cache knows nothing of writes, and a load that it answered would store an old
 * row as fresh. This makes it miss while `isLoading` holds. Gives the way to undo that.
 */
export function bypassOrmCache(
  { queryResultCache: cache }: DataSource,
  isLoading: () => boolean,
): () => void {
  if (!cache) return () => undefined;
  const getFromCache = cache.getFromCache.bind(cache);
  cache.getFromCache = (...args) =>
    isLoading() ? Promise.resolve(undefined) : getFromCache(...args);
  return () => void (cache.getFromCache = getFromCache);
}
