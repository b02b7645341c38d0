import { hash } from 'node:crypto';
import { types } from 'node:util';
import { stringify } from 'devalue';
import { MAX_KEY_LENGTH } from './keys.js';
import { isDecimal } from './values/exact-codec.js';
import { type Class, NotExact, readExactly, writeExactly } from './values/exact-text.js';
import { extraPropertyOf, kindOf } from './values/object-kind.js';

/** Starts a key that is written as JSON. No text of `writeExactly` starts with it. */
const AS_JSON = '=';

/**
 * The key of a call, as of the moment of that call. Different data always gives a different key.
 */
export class CallKey {
  readonly text: string;
  private readonly data: string;
  private readonly classes: Class[] = [];

  /** Throws for a value whose state the key cannot capture, such as a function or a service. */
  constructor(parts: unknown[]) {
    const { classes } = this;
    const nameOf = (type: Class, instance: object): string => {
      if (!isDataClass(type) && !isDecimal(instance)) throw new NotExact(`a ${type.name}`);
      if (!classes.includes(type)) classes.push(type);
      return `${classes.indexOf(type)} ${type.name}`;
    };
    this.data = isSimple(parts) ? AS_JSON + JSON.stringify(parts) : writeExactly(parts, nameOf);
    this.text =
      this.data.length <= MAX_KEY_LENGTH ? this.data : hash('sha256', this.data, 'base64url');
  }

  /** A copy of the parts as they were. */
  restore(): unknown[] {
    if (this.data.startsWith(AS_JSON)) return JSON.parse(this.data.slice(1)) as unknown[];
    return readExactly(this.data, (name) => this.classes[parseInt(name, 10)]!) as unknown[];
  }
}

/** True for the usual arguments, such as an id and a name. JSON holds those exactly, and is faster. */
function isSimple(value: unknown, listsLeft = 2): boolean {
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0);
  if (!Array.isArray(value))
    return value === null || typeof value === 'string' || typeof value === 'boolean';
  if (listsLeft === 0 || types.isProxy(value) || kindOf(value).kind !== 'built-in') return false;
  // `every` passes over a hole, and `includes` does not.
  if (extraPropertyOf(value) || value.includes(undefined)) return false;
  return value.every((item) => isSimple(item, listsLeft - 1));
}

/**
 * True for a class without methods or getters, such as a DTO. The fields of an instance describe it
 * completely, so it can be part of a key.
 */
function isDataClass({ prototype }: Class): boolean {
  // The last prototype of the chain is `Object.prototype`.
  for (let next = prototype; Object.getPrototypeOf(next); next = Object.getPrototypeOf(next)) {
    if (Reflect.ownKeys(next).length > 1) return false;
  }
  return true;
}

/**
 * The arguments that a `key` function has left out of its key, and that may hold rows. Such a row
 * was read before the call, so a write can fall in between:
 *
 *     job:    read article v1 ............ render(article), stored under its id
 *     writer:                 commit v2
 *
 * In a request, the entry's stamp is as old as the request, so the check finds that write, if
 * `dependsOn` names the row. Outside one, nothing says how old the row is. And no statement of the
 * method names it, so it cannot be derived.
 */
export function leftOutOf(key: unknown, args: readonly unknown[]): unknown[] {
  const inKey = new Set([key]);
  // A Set's iterator also visits what is added on the way.
  for (const part of inKey) {
    if (typeof part === 'object' && part) for (const inner of Object.values(part)) inKey.add(inner);
  }
  return args.filter((arg) => mayHoldRows(arg) && !inKey.has(arg));
}

/** False if it holds an instance of a class of the app's, such as an entity. */
export function isPlainData(value: unknown): boolean {
  try {
    stringify(value);
    return true;
  } catch {
    return false;
  }
}

function mayHoldRows(arg: unknown): boolean {
  return (
    typeof arg === 'object' && arg !== null && !(arg instanceof Date) && !isTransportContext(arg)
  );
}

/** What `@Ctx()` gives a message handler. The library does not depend on @nestjs/microservices. */
function isTransportContext(arg: unknown): boolean {
  for (let next = Object.getPrototypeOf(arg); next; next = Object.getPrototypeOf(next)) {
    if (next.constructor?.name === 'BaseRpcContext') return true;
  }
  return false;
}
