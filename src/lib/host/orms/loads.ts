/** One run of a loader, a handler or a cached method. */
export interface Load {
  /** Setting a reason keeps the load's value out of the cache. */
  privateBecause: string | undefined;
}

/** What the hooks in the ORMs need to know of one Breakwater module. */
export interface App {
  currentLoad(): Load | undefined;
  /** Whether its keys hold a tenant. */
  hasTenant: boolean;
}

/** An ORM is hooked once for the whole process, in which several apps may run. */
export const apps = new Set<App>();

/** The load that the calling code runs in, if any. */
export function currentLoad(): Load | undefined {
  for (const app of apps) {
    const load = app.currentLoad();
    if (load) return load;
  }
  return undefined;
}

export function hasTenant(load: Load): boolean {
  return [...apps].some((app) => app.hasTenant && app.currentLoad() === load);
}
