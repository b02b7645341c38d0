import { copiesOf, type ExportedClasses, requiredCopiesOf } from '../../support/packages.js';
import { type Method, wrap } from '../drivers/wrap.js';
import { currentLoad, hasTenant, type RunningLoad } from './loads.js';

const ENTRY_FILE = '@mikro-orm/core/index.js';

interface Entity {
  __helper: { __initialized: boolean; __processing?: boolean };
}

interface EntityManager {
  /** True for `orm.em`, from which each request's manager is forked. */
  global: boolean;
  /** Gives the manager of the calling code's request, if this one follows requests. */
  getContext(validate: false): EntityManager;
}

interface RequestContexts {
  currentRequestContext(): { map: Map<string, EntityManager> } | undefined;
}

const requestContexts = new Set<RequestContexts>();
/** The entities that each load has read from the database, and the managers that it has forked. */
const made = new WeakMap<RunningLoad, WeakSet<object>>();
/** The managers that have filters or a schema of their own, or were forked from such a one. */
const customised = new WeakSet<EntityManager>();

export function isMikroOrmLoaded(): boolean {
  return requiredCopiesOf(ENTRY_FILE).length > 0;
}

export async function wrapMikroOrm(): Promise<void> {
  for (const copy of await copiesOf('@mikro-orm/core', ENTRY_FILE)) {
    const contexts = copy.RequestContext as RequestContexts | undefined;
    if (!contexts || requestContexts.has(contexts)) continue;
    requestContexts.add(contexts);
    noteCustomised(copy);
    refuseEarlierEntities(copy);
    refuseCallersFilters(copy);
    bypassResultCache(copy);
  }
}

/**
 * MikroORM keeps each entity of a request in an identity map, and answers from there when it can:
 *
 *     a guard reads user 7
 *     another program changes user 7
 *     a load begins, and asks for user 7: no statement is sent, and it gets the old row
 *
 * The entity may also hold changes that the caller has not flushed. We could give the load a manager
 * of its own. But its caller may go on to change an entity that it got, and `flush()` would then
 * save nothing. So the load runs as it would without us, and its value is not stored.
 */
function refuseEarlierEntities({ UnitOfWork, IdentityMap }: ExportedClasses): void {
  wrap(UnitOfWork?.prototype, 'register', (original) => {
    return function (...args) {
      const [entity, , options] = args as [Entity, unknown, { loaded?: boolean }?];
      if (options?.loaded) noteMade(entity);
      return original.apply(this, args);
    };
  });
  wrap(IdentityMap?.prototype, 'getByHash', (original) => {
    return function (...args) {
      const entity = original.apply(this, args) as Entity | undefined;
      const load = entity && currentLoad();
      // A bare reference holds only its id. An entity that is being processed is being read now.
      const hasOldData = load && entity.__helper.__initialized && !entity.__helper.__processing;
      if (hasOldData && !made.get(load)?.has(entity)) {
        load.privateBecause =
          `MikroORM gave it a ${entity.constructor.name} that was read before it began. ` +
          'Read with `em.fork()`, or with `disableIdentityMap: true`';
      }
      return entity;
    };
  });
}

/** Middleware often gives a request's manager the filter or the schema of that request's tenant. */
function refuseCallersFilters({ EntityManager }: ExportedClasses): void {
  wrap<EntityManager>(EntityManager?.prototype, 'getContext', (original) => {
    return function (...args) {
      const manager = original.apply(this, args) as EntityManager;
      const load = currentLoad();
      if (load && !made.get(load)?.has(manager) && customised.has(manager) && !hasTenant(load)) {
        load.privateBecause =
          "its caller's EntityManager has filters or a schema of its own. " +
          'Give BreakwaterModule.forRoot a `tenant` function that returns what they depend on';
      }
      return manager;
    };
  });
  // A fork starts with the filters of its source, which `fork` gets from `getContext`. What the load
  // then sets on it comes from the load's own arguments.
  wrap<EntityManager>(EntityManager?.prototype, 'fork', (original) => {
    return function (...args) {
      const [options] = args as [{ schema?: string; disableContextResolution?: boolean }?];
      const source = options?.disableContextResolution ? this : this.getContext(false);
      const fork = original.apply(this, args) as EntityManager;
      if (options?.schema || customised.has(source)) customised.add(fork);
      noteMade(fork);
      return fork;
    };
  });
}

/**
 * Stands in for the `tenant` function of an app that has none. A caller with filters of its own must
 * not get the hits of callers without them, so it gets other keys.
 */
export function tenantByFilters(): string | undefined {
  for (const contexts of requestContexts) {
    for (const manager of contexts.currentRequestContext()?.map.values() ?? []) {
      if (customised.has(manager)) return 'a caller with filters';
    }
  }
  return undefined;
}

/** MikroORM 7 keeps a manager's filters and schema private, so we note the calls that set them. */
function noteCustomised({ EntityManager }: ExportedClasses): void {
  const prototype = EntityManager!.prototype!;
  const noting = (original: Method<EntityManager>): Method<EntityManager> =>
    function (...args) {
      const manager = this.getContext(false);
      if (!manager.global) customised.add(manager);
      return original.apply(this, args);
    };
  for (const name of ['addFilter', 'setFilterParams']) wrap(prototype, name, noting);
  const schema: { set?: Method<EntityManager> } = {
    ...Object.getOwnPropertyDescriptor(prototype, 'schema'),
  };
  if (schema.set) Object.defineProperty(prototype, 'schema', { set: noting(schema.set) });
}

/** MikroORM's result cache knows nothing of writes. In a load it is neither read nor filled. */
function bypassResultCache({ EntityManager }: ExportedClasses): void {
  wrap(EntityManager?.prototype, 'tryCache', (original) => {
    return function (...args) {
      return currentLoad() ? Promise.resolve(undefined) : original.apply(this, args);
    };
  });
  wrap(EntityManager?.prototype, 'storeCache', (original) => {
    return function (...args) {
      const [, resultOfTryCache] = args;
      return resultOfTryCache ? original.apply(this, args) : Promise.resolve();
    };
  });
}

function noteMade(object: object): void {
  const load = currentLoad();
  if (load) made.set(load, (made.get(load) ?? new WeakSet()).add(object));
}
