// A method that calls `getStore()` may give each caller another answer: the storage may hold a
// tenant, a user or a language. Nothing else shows that, so we listen to `getStore` itself.
import { AsyncLocalStorage } from 'node:async_hooks';
import { isOwnStorage } from '../support/ambient.js';

/**
 * Packages whose storages cannot change an answer. Tracers and loggers only label their output. An
 * ORM keeps its transaction there, and we hear of that from the driver.
 */
const HARMLESS_PACKAGES = [
  '@opentelemetry/[^/]+',
  '@sentry/[^/]+',
  'dd-trace',
  'newrelic',
  'elastic-apm-node',
  'nestjs-pino',
  'pino(-[^/]+)?',
  'winston',
  'nest-winston',
  '@ogma/[^/]+',
  'cls-rtracer',
  'typeorm',
  'typeorm-transactional',
  '@mikro-orm/[^/]+',
  'sequelize',
  '@sequelize/[^/]+',
  '@prisma/[^/]+',
];
const IN_HARMLESS_PACKAGE = new RegExp(
  `/node_modules/(${HARMLESS_PACKAGES.join('|')})/(?!.*node_modules/)`,
);

/** An `AsyncLocalStorage`, or a namespace of the older package cls-hooked. */
type Storage = object;
type Listen = (storage: Storage, getStore: () => unknown) => void;

export interface CallerContextOptions {
  /** The storages that this function reads are harmless, because its result is in every key. */
  tenant?: () => unknown;
  /**
   * Async contexts that a cached method may read, because they never change its result, as one that
   * holds a request's id for the log. Give the `AsyncLocalStorage`, or a function that reads it.
   */
  harmlessContexts?: readonly (AsyncLocalStorage<unknown> | (() => unknown))[];
}

/** The part of a load that its reads of a context change. */
export interface ContextReader {
  readonly isInCallersContext: boolean;
  privateBecause: string | undefined;
  lacksTenant: boolean;
}

/** Kept on the prototype, because a test runner loads this file again for each test file. */
const LISTENERS = Symbol.for('breakwater.getStore');

const ofHarmlessPackages = new WeakSet<Storage>();
/** While this is set, the storages that are read go here, and count for no load. */
let collected: Set<Storage> | undefined;

/** Runs a function of the app's options, and gives the storages that it read beside its result. */
export function apartFromLoads<T>(work: () => T): [result: T, storages: Set<Storage>] {
  const [outer, storages] = [collected, new Set<Storage>()];
  collected = storages;
  try {
    return [work(), storages];
  } finally {
    collected = outer;
  }
}

/** Stops the storing of a value whose load has read its caller's async context. */
export class CallerContexts {
  private readonly joined = new Set<Set<Listen>>();
  /** For each storage that the options name, the option that names it. */
  private readonly named = new WeakMap<Storage, 'tenant' | 'harmless'>();
  private readonly listen: Listen = (storage, getStore) => {
    if (isOwnStorage(storage)) return;
    if (collected) collected.add(storage);
    else if (!ofHarmlessPackages.has(storage)) this.noteRead(storage, getStore);
  };

  constructor(
    private readonly options: CallerContextOptions,
    private readonly currentLoad: () => ContextReader | undefined,
  ) {}

  start(): void {
    this.listenTo(AsyncLocalStorage.prototype, 'getStore');
  }

  /** cls-hooked lists its namespaces on `process`, and an app may make its first one at any time. */
  hearNamespaces(): void {
    const { namespaces } = process as { namespaces?: Record<string, object | null> };
    for (const name in namespaces) {
      const namespace = namespaces[name];
      if (namespace) this.listenTo(Object.getPrototypeOf(namespace), 'get');
    }
  }

  stop(): void {
    for (const listeners of this.joined) listeners.delete(this.listen);
  }

  private listenTo(prototype: object, method: string): void {
    this.joined.add(listenersOn(prototype, method).add(this.listen));
  }

  private noteRead(storage: Storage, getStore: () => unknown): void {
    const load = this.currentLoad();
    if (!load) return;
    const option = this.optionOf(storage);
    if (!load.isInCallersContext) load.lacksTenant ||= option === 'tenant';
    if (option || !load.isInCallersContext || load.privateBecause) return;
    const where = callerOf(getStore);
    // `run` calls `getStore` itself, only to put the store back afterwards.
    if (where.startsWith('node:')) return;
    if (IN_HARMLESS_PACKAGE.test(where.replaceAll('\\', '/'))) {
      // Sequelize keeps its transaction in a namespace of the app's, which may hold a tenant too.
      if (storage instanceof AsyncLocalStorage) ofHarmlessPackages.add(storage);
      return;
    }
    load.privateBecause =
      `it read an async context (at ${where}), so it may differ by caller. If it does, return ` +
      "what differs from forRoot's `tenant` function. If not, add `harmlessContexts: [storage]` to forRoot";
  }

  private optionOf(storage: Storage): 'tenant' | 'harmless' | undefined {
    const { tenant, harmlessContexts = [] } = this.options;
    const names = (one: Storage | undefined): boolean =>
      one === storage || (typeof one === 'function' && reads(one as () => unknown, storage));
    if (!this.named.has(storage)) {
      if (names(tenant)) this.named.set(storage, 'tenant');
      else if (harmlessContexts.some(names)) this.named.set(storage, 'harmless');
    }
    return this.named.get(storage);
  }
}

function reads(work: () => unknown, storage: Storage): boolean {
  const [, storages] = apartFromLoads(() => {
    try {
      work();
    } catch {
      // It may refuse to run outside a request. It has read its storage by then.
    }
  });
  return storages.has(storage);
}

function listenersOn(prototype: object, method: string): Set<Listen> {
  const existing = Reflect.get(prototype, LISTENERS) as Set<Listen> | undefined;
  if (existing) return existing;
  const listeners = new Set<Listen>();
  Object.defineProperty(prototype, LISTENERS, { value: listeners });
  const original = Reflect.get(prototype, method) as (this: Storage, key?: string) => unknown;
  Reflect.set(prototype, method, function read(this: Storage, key?: string): unknown {
    for (const listen of listeners) listen(this, read);
    return original.call(this, key);
  });
  return listeners;
}

/** The file and line of the code that called `entry`. */
function callerOf(entry: () => unknown): string {
  const { stackTraceLimit } = Error;
  const holder: { stack?: unknown } = {};
  Error.stackTraceLimit = 1;
  Error.captureStackTrace(holder, entry);
  Error.stackTraceLimit = stackTraceLimit;
  return /([^()\s]+:\d+:\d+)\)?$/.exec(String(holder.stack))?.[1] ?? 'an unknown place';
}
