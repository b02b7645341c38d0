import { hookDrizzle } from './drizzle.js';
import { type App, apps } from './loads.js';
import { hookMikroOrm, isMikroOrmLoaded, tenantByFilters } from './mikro-orm.js';
import { hookPrisma } from './prisma.js';

interface TenantOptions {
  tenant?: () => unknown;
}

/**
 * We learn what a load has read from the statements that it sends. Some ORMs answer a read with no
 * statement, or send it in the name of another caller. These hooks make a load send its own
 * statements, or else keep its value out of the cache. Outside a load they change nothing.
 *
 * Returns a function to call when the app shuts down.
 */
export async function watchOrms(
  currentLoad: App['currentLoad'],
  { tenant }: TenantOptions,
): Promise<() => void> {
  const app = { currentLoad, hasTenant: tenant !== undefined && tenant !== tenantByFilters };
  hookPrisma();
  await Promise.all([hookMikroOrm(), hookDrizzle()]);
  apps.add(app);
  return () => void apps.delete(app);
}

/** MikroORM has its own way to tell tenants apart, which an app may use without telling us. */
export function withOrmTenant<Options extends TenantOptions>(options: Options): Options {
  return options.tenant || !isMikroOrmLoaded() ? options : { ...options, tenant: tenantByFilters };
}
