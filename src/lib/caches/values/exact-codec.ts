import { hash } from 'node:crypto';
import { type Codec, visibilityOf } from './codec.js';
import { sourceOf } from './object-kind.js';
import { type Class, NotExact, readExactly, writeExactly } from './exact-text.js';

/**
 * Another instance stored this entry, with a class that this one has not met.
 * The caller runs the method, and gives its value to `learnFrom`. Later hits can then be read.
 */
export class UnmetClass extends Error {
  constructor(
    className: string,
    readonly learnFrom: (value: unknown) => void,
  ) {
    super(`The entry holds an instance of ${className}, which this process has not met`);
  }
}

/**
 * A decorated method must return the same value on a hit as on a miss. So this codec preserves what
 * JSON would change: dates, big integers, maps, bytes, decimals, computed fields, and the classes
 * of instances. It refuses whatever a hit could not give back. An entity that lost its class
 * would also lose its `@Exclude()` decorators, and could expose a password.
 *
 * It meets a class when it first writes an instance of it. It knows those in `listed` from the start.
 */
export function exactCodec(listed: readonly Class[] = []): Codec {
  const names = new Map<Class, string>();
  const classes = new Map<string, Class>();
  function add(type: Class, wanted: string): string {
    let name = wanted;
    // Two classes may have one name, above all in minified code.
    while (classes.has(name)) name += '+';
    names.set(type, name);
    classes.set(name, type);
    return name;
  }
  for (const type of new Set(listed)) add(type, type.name);

  function meetDecimal(type: Class): string {
    const id = decimalId(type);
    // Clones with the same settings work alike, and an app may make a new one for each call.
    return classes.get(id)?.prototype === type.prototype ? id : add(type, id);
  }

  function meet(type: Class, instance: object): string {
    if (isDecimal(instance)) return meetDecimal(type);
    // Callers compare the members of an enum by identity, which a copy does not have.
    if (Object.values(type).some((one) => one?.constructor === type))
      throw new NotExact(`a ${type.name}, a class with constants of its own kind`);
    const id = classId(type);
    if (!classes.has(id)) return add(type, id);
    // Instances meet classes in any order, so they could not agree on which is which.
    throw new Error(
      `it holds two classes named ${type.name} with the same code, which a hit could not tell ` +
        'apart. Return plain data, or list both in `classes`',
    );
  }

  function write(value: unknown): string {
    return writeExactly(value, (type, instance) => names.get(type) ?? meet(type, instance));
  }

  function learnFrom(value: unknown): void {
    try {
      write(value);
    } catch {
      // The load that next tries to store such a value logs the reason.
    }
  }

  function classOf(name: string): Class {
    const type = classes.get(name);
    if (type) return type;
    throw new UnmetClass(name, learnFrom);
  }

  return {
    encode(value) {
      try {
        return value === null ? undefined : write(value);
      } catch (error) {
        if (!(error instanceof NotExact)) throw error;
        throw new Error(
          `it holds ${error.message}, which a hit could not give back. ` +
            'In its place, return a plain object or array with the data that callers need',
          { cause: error },
        );
      }
    },
    decode: (body) => readExactly(body, classOf),
  };
}

/**
 * decimal.js (which is also Prisma's `Decimal`), big.js and bignumber.js keep a number as a sign,
 * an exponent and digits, and nothing else.
 */
export function isDecimal(instance: object): boolean {
  const fields = Object.keys(instance).filter((name) => name !== 'constructor');
  return /^[cd],e,s$/.test(fields.toSorted().join()) && 'toJSON' in instance;
}

/** An entity and its DTO often share a name. This searches the loaded files, so it is slow. */
function classId(type: Class): string {
  let code = visibilityOf(type);
  for (let next = type; next; next = Object.getPrototypeOf(next)) code += sourceOf(next);
  return idOf(type, code);
}

/** Each clone of `Decimal` has that name, and a precision of its own. */
function decimalId(type: Class): string {
  const settings = Object.entries(type).filter(([, setting]) => Object(setting) !== setting);
  return idOf(type, sourceOf(type) + settings.join());
}

/** The same in every process that runs this code. */
function idOf({ name }: Class, code: string): string {
  return `${name} ${hash('sha256', code, 'base64url').slice(0, 12)}`;
}
