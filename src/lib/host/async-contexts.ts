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

/** nestjs-cls keeps a request's id, and an ORM's transaction, under symbols with these names. */
const HARMLESS_SYMBOL = /^(CLS_ID$|TRANSACTION_CLS_KEY)/;

/** An `AsyncLocalStorage`, or a namespace of the older package cls-hooked. */
type Storage = object;
/** Returns what the reader gets in place of `value`. Only cls-hooked's `get` starts with a path. */
type OnGetStore = (
  storage: Storage,
  path: StorePath,
  value: unknown,
  getStore: () => unknown,
) => unknown;

export interface CallerContextOptions {
  /** What this function reads from a storage is harmless, because its result is in every key. */
  tenant?: () => unknown;
  /**
   * Async contexts that a cached method may read, because they never change its result, as one that
   * holds a request's id for the log. Give the `AsyncLocalStorage`, or a function that reads the
   * harmless part of its store.
   */
  harmlessContexts?: readonly (AsyncLocalStorage<unknown> | (() => unknown))[];
}

/** The part of a load that its reads of a context change. */
export interface ContextUse {
  readonly isInCallersContext: boolean;
  privateBecause: string | undefined;
  lacksTenant: boolean;
}

/** Kept on the prototype, because a test runner loads this file again for each test file. */
const LISTENERS = Symbol.for('breakwater.getStore');

const WHOLE_STORE: StorePath = [];

const ofHarmlessPackages = new WeakSet<Storage>();
/** While this is set, reads go to it, and count for no load. */
let apart: OnGetStore | undefined;

/** Runs a function of the app's options. What it reads counts for no load. */
export function apartFromLoads<T>(work: () => T, listen: OnGetStore = (_, __, value) => value): T {
  const outer = apart;
  apart = listen;
  try {
    return work();
  } finally {
    apart = outer;
  }
}

/** Stops the storing of a value whose load has read its caller's async context. */
export class CallerContexts {
  private readonly joined = new Set<Set<OnGetStore>>();
  private readonly listen: OnGetStore = (storage, path, value, getStore) => {
    if (isOwnStorage(storage)) return value;
    if (apart) return apart(storage, path, value, getStore);
    const load = ofHarmlessPackages.has(storage) ? undefined : this.currentLoad();
    return load ? this.noteRead(load, storage, path, value, getStore) : value;
  };

  constructor(
    private readonly options: CallerContextOptions,
    private readonly currentLoad: () => ContextUse | undefined,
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

  private noteRead(
    load: ContextUse,
    ...[storage, path, value, getStore]: Parameters<OnGetStore>
  ): unknown {
    const { tenant, harmlessContexts = [] } = this.options;
    const inKey = partsReadBy(tenant, storage);
    if (!load.isInCallersContext) load.lacksTenant ||= inKey.length > 0;
    if (!load.isInCallersContext || load.privateBecause) return value;
    const excused = [...inKey, ...harmlessContexts.flatMap((one) => partsReadBy(one, storage))];
    if (excused.some((part) => covers(part, path))) return value;

    const where = callerOf(getStore);
    // `run` calls `getStore` itself, only to put the store back afterwards.
    if (where.startsWith('node:')) return value;
    if (IN_HARMLESS_PACKAGE.test(where.replaceAll('\\', '/'))) {
      // Sequelize keeps its transaction in a namespace of the app's, which may hold a tenant too.
      if (storage instanceof AsyncLocalStorage && excused.length === 0)
        ofHarmlessPackages.add(storage);
      return value;
    }
    return viewOf(value, path, (read) => {
      if (isHarmlessSymbol(read[0]) || excused.some((part) => covers(part, read))) return false;
      const steps = Math.max(-1, ...excused.map((part) => commonSteps(part, read)));
      // It is on its way to a part that is excused.
      if (steps === read.length) return true;
      load.privateBecause ??=
        `it read ${nameOf(read[steps])}an async context (at ${where}), so it may differ by caller. If it ` +
        "does, return what differs from forRoot's `tenant` function. If not, add " +
        '`harmlessContexts: [storage]` to forRoot, or list there a function that reads that part';
      return false;
    });
  }
}

/** The parts of the caller's store that an option names: a storage, or a function that reads one. */
function partsReadBy(option: Storage | undefined, storage: Storage): StorePath[] {
  if (typeof option !== 'function') return option === storage ? [[]] : [];
  const paths: StorePath[] = [];
  try {
    apartFromLoads(option as () => unknown, (read, path, value) =>
      read === storage ? viewOf(value, path, (one) => paths.push(one) > 0) : value,
    );
  } catch {
    // It may refuse to run outside a request. It has read its storage by then.
  }
  // To reach `user.tenantId` it has passed `user`, but the rest of the user is not in its result.
  const leadsTo = (path: StorePath, other: StorePath): boolean =>
    other.length > path.length && commonSteps(path, other) === path.length;
  return paths.filter((path) => !paths.some((other) => leadsTo(path, other)));
}

function isHarmlessSymbol(step: unknown): boolean {
  return typeof step === 'symbol' && HARMLESS_SYMBOL.test(step.description ?? '');
}

function nameOf(step: unknown): string {
  const name = typeof step === 'symbol' ? step.description : step;
  return typeof name === 'string' ? `"${name}" from ` : '';
}

function listenersOn(prototype: object, method: string): Set<OnGetStore> {
  const existing = Reflect.get(prototype, LISTENERS) as Set<OnGetStore> | undefined;
  if (existing) return existing;
  const listeners = new Set<OnGetStore>();
  Object.defineProperty(prototype, LISTENERS, { value: listeners });
  const original = Reflect.get(prototype, method) as (this: Storage, key?: string) => unknown;
  Reflect.set(prototype, method, function read(this: Storage, key?: string): unknown {
    const path = key === undefined ? WHOLE_STORE : [key];
    let value = original.call(this, key);
    for (const listen of listeners) value = listen(this, path, value, read);
    return value;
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

// One store often holds a tenant, a user and a language. To learn which of them some code reads, we
// give that code a view of the store in place of the store itself.

/** The way to a part of a store, as `['user', 'tenantId']`. The store itself has the empty path. */
type StorePath = readonly unknown[];

/** Is told of each read. Returns whether it also wants to know what is read inside that part. */
type OnRead = (path: StorePath) => boolean;

/** The last step of a path that lists an object's fields, as `{ ...user }` does. */
const EVERY_FIELD = Symbol('every field');

/** Works as `value` does, but tells `onRead` of each read. A list counts as one value. */
function viewOf(value: unknown, path: StorePath, onRead: OnRead): unknown {
  if (!onRead(path) || typeof value !== 'object' || !value || Array.isArray(value)) return value;
  const afterReading = <T>(step: unknown, result: T): T => (onRead([...path, step]), result);
  // The target is empty, because a proxy of a frozen object may not give views of its fields.
  return new Proxy(
    {},
    {
      get(_, name) {
        const member: unknown = Reflect.get(value, name);
        // `await` looks for `then` on every object.
        if (name === 'constructor' || (name === 'then' && !member)) return member;
        const isMethod = typeof member === 'function' && !Object.hasOwn(value, name);
        if (!isMethod) return viewOf(member, [...path, name], onRead);
        return (...args: unknown[]) => {
          const steps = name === 'get' || name === 'has' ? args : [name, ...args];
          return viewOf(member.apply(value, args), [...path, ...steps], onRead);
        };
      },
      has: (_, name) => afterReading(name, name in value),
      ownKeys: () => afterReading(EVERY_FIELD, Reflect.ownKeys(value)),
      getOwnPropertyDescriptor(_, name) {
        const own = Reflect.getOwnPropertyDescriptor(value, name);
        return afterReading(name, own && { ...own, configurable: true });
      },
      getPrototypeOf: () => Reflect.getPrototypeOf(value),
      set: (_, name, member) => Reflect.set(value, name, member),
      deleteProperty: (_, name) => Reflect.deleteProperty(value, name),
    },
  );
}

/** How many steps the two paths have in common, from their start. */
function commonSteps(one: StorePath, other: StorePath): number {
  let steps = 0;
  while (steps < Math.min(one.length, other.length) && one[steps] === other[steps]) steps++;
  return steps;
}

/** Whether code that has read `part` knows all that lies at `path`. */
function covers(part: StorePath, path: StorePath): boolean {
  const steps = commonSteps(part, path);
  return steps === part.length || part[steps] === EVERY_FIELD;
}
