import type { DataSource } from 'typeorm';

/**
 * TypeORM's own query cache knows nothing of writes. If it answered a load, we would store an old
 * row as fresh. So it is neither read nor filled while `isLoading` returns true. Returns a function
 * that undoes this.
 */
export function bypassOrmCache(
  dataSource: DataSource | undefined,
  isLoading: () => boolean,
): () => void {
  const cache = dataSource?.queryResultCache;
  if (!cache) return () => undefined;
  const getFromCache = cache.getFromCache.bind(cache);
  const storeInCache = cache.storeInCache.bind(cache);
  cache.getFromCache = async (...args) => (isLoading() ? undefined : getFromCache(...args));
  cache.storeInCache = async (...args) => (isLoading() ? undefined : storeInCache(...args));
  return () => void Object.assign(cache, { getFromCache, storeInCache });
}
