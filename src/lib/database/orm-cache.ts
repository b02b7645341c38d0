import type { DataSource } from 'typeorm';

/**
 * TypeORM's own query cache knows nothing of writes. If it answered a load, we would store an old
 * row as fresh. So its entries count as expired while `isLoading` returns true. Returns a function
 * that undoes this.
 */
export function bypassOrmCache(
  dataSource: DataSource | undefined,
  isLoading: () => boolean,
): () => void {
  const cache = dataSource?.queryResultCache;
  if (!cache) return () => undefined;
  // We report an expired entry instead of a miss. After a miss, TypeORM would add one more row to
  // its cache table for every load.
  const isExpired = cache.isExpired.bind(cache);
  cache.isExpired = (saved) => isLoading() || isExpired(saved);
  return () => void (cache.isExpired = isExpired);
}
