/** One run of a loader, a handler or a cached method. */
export interface RunningLoad {
  /** Setting a reason keeps the load's value out of the cache. */
  privateBecause: string | undefined;
  /** The same, but only if its dependencies are derived. A `dependsOn` can name what we did not hear. */
  unheardBecause: string | undefined;
}

/** What the wrappers in the ORMs need to know of one Breakwater module. */
export interface HostApp {
  currentLoad(): RunningLoad | undefined;
  /** Whether its keys hold a tenant. */
  hasTenant: boolean;
}

/** An ORM is wrapped once for the whole process, in which several apps may run. */
export const apps = new Set<HostApp>();

/** The load that the calling code runs in, if any. */
export function currentLoad(): RunningLoad | undefined {
  for (const app of apps) {
    const load = app.currentLoad();
    if (load) return load;
  }
  return undefined;
}

export function hasTenant(load: RunningLoad): boolean {
  return [...apps].some((app) => app.hasTenant && app.currentLoad() === load);
}
