import { isDeepStrictEqual, types } from 'node:util';

/**
 * What an object's prototype says about where its state is:
 *
 * - `plain`, `instance`: in its properties.
 * - `private`: an instance with `#private` members, which no outside code can read or set.
 * - `derived`: an instance of a class that extends a built-in one, such as `Map` or `Error`.
 * - `built-in`: in the engine.
 */
export interface ObjectKind {
  kind: 'plain' | 'instance' | 'private' | 'derived' | 'built-in';
  className: string;
  /** The getters that its classes declare. */
  getters: string[];
  /** The names that its classes keep for themselves: an assignment to one makes no field. */
  reserved: string[];
}

const PLAIN: ObjectKind = { kind: 'plain', className: 'Object', getters: [], reserved: [] };
/** Node writes these in JavaScript, so their source does not say "native code". */
const NODES_OWN: unknown[] = [Buffer, URL, URLSearchParams];
/** For an older target, compilers turn `this.#x` into a helper's call, or a look into a WeakMap. */
const COMPILED_PRIVATE = /class_?private_?(field|method)|__private(Get|Method)|\.get\(this\)/i;

const kinds = new WeakMap<object, ObjectKind>();

export function kindOf(value: object): ObjectKind {
  const prototype = Object.getPrototypeOf(value) as object | null;
  if (prototype === null || prototype === Object.prototype) return PLAIN;
  let kind = kinds.get(prototype);
  if (!kind) kinds.set(prototype, (kind = kindOfPrototype(prototype)));
  return kind;
}

/** It does not compare with `Map.prototype` and its kin, because Jest has two sets of them. */
function kindOfPrototype(prototype: object): ObjectKind {
  const chain: object[] = [];
  for (let next = prototype; next; next = Object.getPrototypeOf(next)) {
    if (!Object.hasOwn(next, 'isPrototypeOf')) chain.push(next);
  }
  // Parsers of query strings put their results on an empty prototype.
  if (chain.every((one) => Reflect.ownKeys(one).length === 0)) return PLAIN;

  const properties = chain.map((one) => Object.getOwnPropertyDescriptors(one));
  const classes: unknown[] = chain.map(
    (one) => Object.getOwnPropertyDescriptor(one, 'constructor')?.value,
  );
  const className = (classes[0] as { name?: string } | undefined)?.name ?? '';
  if (isBuiltIn(classes[0])) return { ...PLAIN, kind: 'built-in', className };
  if (classes.some(isBuiltIn)) return { ...PLAIN, kind: 'derived', className };
  const namesWith = (test: (property: PropertyDescriptor) => boolean): string[] =>
    properties.flatMap((own) => Object.keys(own).filter((name) => test(own[name]!)));
  return {
    kind: classes.some(usesPrivate) ? 'private' : 'instance',
    className,
    getters: namesWith((property) => property.get !== undefined),
    reserved: namesWith((property) => !property.writable),
  };
}

function isBuiltIn(type: unknown): boolean {
  if (typeof type !== 'function') return false;
  // `Temporal` may be a polyfill.
  if (Reflect.get(globalThis, 'Temporal')?.[type.name] === type) return true;
  return NODES_OWN.includes(type) || /^function \w+\(\) \{ \[native code\]/.test(sourceOf(type));
}

/** Reflection cannot see private members. Only the class's source text shows them. */
function usesPrivate(type: unknown): boolean {
  const source = sourceOf(type);
  const namesAfter = (pattern: RegExp): string[] =>
    [...source.matchAll(pattern)].map(([, name]) => name!);
  const statics = namesAfter(/\bstatic\s+(?:async\s+|get\s+|set\s+)?(#[\w$]+)/g);
  const used = namesAfter(/[\w$)\]?]\s*\.(#[\w$]+)/g);
  return used.some((name) => !statics.includes(name)) || COMPILED_PRIVATE.test(source);
}

export function sourceOf(type: unknown): string {
  return typeof type === 'function' ? Function.prototype.toString.call(type) : '';
}

/** A property that was added to a built-in object, such as a list's `total`. */
export function extraPropertyOf(value: object): string | undefined {
  // Listing the keys of a large buffer is slow. A second view of it has only the indexes.
  if (types.isTypedArray(value) && isDeepStrictEqual(value, value.subarray())) return undefined;
  // Keys come in a fixed order: indexes, `length` or `lastIndex`, and then what was added.
  const last = Reflect.ownKeys(value).at(-1);
  const builtIn = Array.isArray(value) ? 'length' : types.isRegExp(value) && 'lastIndex';
  return last === undefined || last === builtIn || types.isNativeError(value)
    ? undefined
    : String(last);
}
