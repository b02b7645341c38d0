// We learn what a load has read from the statements that it sends. Some ORMs answer a read with no
// statement, or send it in the name of another caller. The wrappers in this folder make a load send
// its own statements, or else keep its value out of the cache. Outside a load they change nothing.
// TypeORM and Drizzle are in this file. Read `prisma.ts`, `mikro-orm.ts` and `dataloader.ts` next.
import type { DataSource } from 'typeorm';
import { copiesOf, requiredCopiesOf } from '../../support/packages.js';
import { wrap } from '../drivers/wrap.js';
import { wrapDataLoader } from './dataloader.js';
import { apps, currentLoad, type HostApp } from './loads.js';
import { isMikroOrmLoaded, tenantByFilters, wrapMikroOrm } from './mikro-orm.js';
import { wrapPrisma } from './prisma.js';

const DRIZZLE_QUERIES = { 'pg-core': 'PgPreparedQuery', 'mysql-core': 'MySqlPreparedQuery' };

const TYPEORM_QUERIES = 'typeorm/query-builder/SelectQueryBuilder.js';

/** TypeORM 0.3 calls its DataSource `connection`. */
type QueryBuilder = Partial<Record<'dataSource' | 'connection', DataSource>>;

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
  wrapDataLoader();
  bypassTypeOrmCaches(dataSource);
  await Promise.all([wrapMikroOrm(), bypassDrizzleCache()]);
  apps.add(app);
  return () => void apps.delete(app);
}

/** MikroORM has its own way to tell tenants apart, which an app may use without telling us. */
export function withOrmTenant<Options extends TenantOptions>(options: Options): Options {
  return options.tenant || !isMikroOrmLoaded() ? options : { ...options, tenant: tenantByFilters };
}

/**
 * TypeORM's own query cache knows nothing of writes. If it answered a load, we would store an old
 * row as fresh. So a load neither reads nor fills it, whichever DataSource it uses.
 */
function bypassTypeOrmCaches(given: DataSource | undefined): void {
  // In an app that is bundled, this is the only DataSource that we can find.
  bypassCacheOf(given);
  for (const { SelectQueryBuilder } of requiredCopiesOf(TYPEORM_QUERIES)) {
    wrap<QueryBuilder>(SelectQueryBuilder?.prototype, 'loadRawResults', (original) => {
      return function (...args) {
        bypassCacheOf(this.dataSource ?? this.connection);
        return original.apply(this, args);
      };
    });
  }
}

function bypassCacheOf(dataSource: DataSource | undefined): void {
  for (const name of ['getFromCache', 'storeInCache']) {
    wrap(dataSource?.queryResultCache, name, (original) => {
      return function (...args) {
        return currentLoad() ? Promise.resolve(undefined) : original.apply(this, args);
      };
    });
  }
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
