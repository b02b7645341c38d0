import type { DataSource } from 'typeorm';

/**
 * TypeORM's own query cache knows nothing of writes, and a load that it answered would store an old
 * row as fresh. This makes its entries count as expired while `isLoading` holds. Gives the way to
 * undo that.
 */
export function bypassOrmCache(
  dataSource: DataSource | undefined,
  isLoading: () => boolean,
): () => void {
  const cache = dataSource?.queryResultCache;
  if (!cache) return () => undefined;
  // After a plain miss, TypeORM would add one more row to its cache table for every load.
  const isExpired = cache.isExpired.bind(cache);
  cache.isExpired = (saved) => isLoading() || isExpired(saved);
  return () => void (cache.isExpired = isExpired);
}
