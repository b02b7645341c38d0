// We learn what a load has read from the statements that it sends. Some ORMs answer a read with no
// statement, or send it in the name of another caller. The wrappers in this folder make a load send
// its own statements, or else keep its value out of the cache. Outside a load they change nothing.
// TypeORM and Drizzle are in this file. Read `prisma.ts` and `mikro-orm.ts` next.
import type { DataSource } from 'typeorm';
import { copiesOf } from '../../support/packages.js';
import { wrap } from '../drivers/wrap.js';
import { apps, currentLoad, type HostApp } from './loads.js';
import { isMikroOrmLoaded, tenantByFilters, wrapMikroOrm } from './mikro-orm.js';
import { wrapPrisma } from './prisma.js';

const DRIZZLE_QUERIES = { 'pg-core': 'PgPreparedQuery', 'mysql-core': 'MySqlPreparedQuery' };

interface TenantOptions {
  tenant?: () => unknown;
}

/** Returns a function to call when the app shuts down. */
export async function wrapOrms(
  loadOfApp: HostApp['currentLoad'],
  { tenant }: TenantOptions,
  dataSource: DataSource | undefined,
): Promise<() => void> {
  const hasTenant = tenant !== undefined && tenant !== tenantByFilters;
  const app = { currentLoad: loadOfApp, hasTenant };
  wrapPrisma();
  await Promise.all([wrapMikroOrm(), bypassDrizzleCache()]);
  apps.add(app);
  const restoreCache = bypassTypeOrmCache(dataSource, () => loadOfApp() !== undefined);
  return () => {
    restoreCache();
    apps.delete(app);
  };
}

/** MikroORM has its own way to tell tenants apart, which an app may use without telling us. */
export function withOrmTenant<Options extends TenantOptions>(options: Options): Options {
  return options.tenant || !isMikroOrmLoaded() ? options : { ...options, tenant: tenantByFilters };
}

/**
 * TypeORM's own query cache knows nothing of writes. If it answered a load, we would store an old
 * row as fresh. So it is neither read nor filled while `isLoading` returns true. Returns a function
 * that undoes this.
 */
function bypassTypeOrmCache(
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

/**
 * Drizzle's own cache knows only of the writes that Drizzle makes. If it answered a load, we would
 * store an old row as fresh. So a load's queries pass it by.
 */
async function bypassDrizzleCache(): Promise<void> {
  for (const [folder, name] of Object.entries(DRIZZLE_QUERIES)) {
    const specifier = `drizzle-orm/${folder}`;
    for (const copy of await copiesOf(specifier, `${specifier}/session.cjs`)) {
      wrap<object>(copy[name]?.prototype, 'queryWithCache', (original) => {
        return function (...args) {
          // Other callers may share a prepared query, so we must not change the query itself.
          const query = currentLoad() ? Object.create(this, { cacheConfig: {} }) : this;
          return original.apply(query, args);
        };
      });
    }
  }
}
