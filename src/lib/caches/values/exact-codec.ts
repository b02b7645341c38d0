import { hash } from 'node:crypto';
import type { Codec } from './codec.js';
import { sourceOf } from './object-kind.js';
import { type Class, NotExact, readExactly, writeExactly } from './exact-text.js';

/**
 * Another instance stored this entry, with a class that this one has not met, such as a decimal's.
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
 * JSON would change: dates, big integers, maps, bytes, decimals, computed fields, and instances of
 * the given classes. It refuses whatever a hit could not give back. An entity that lost its class
 * would also lose its `@Exclude()` decorators, and could expose a password.
 *
 * With `meetsAnyClass`, no class need be listed. It is for a route, which has nowhere to list them.
 */
export function exactCodec(listed: readonly Class[], { meetsAnyClass = false } = {}): Codec {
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

  function meet(type: Class, instance: object): string | undefined {
    if (isDecimal(instance)) return meetDecimal(type);
    // Instances meet classes in any order, so a second class of one name cannot be told apart.
    return meetsAnyClass && !classes.has(type.name) ? add(type, type.name) : undefined;
  }

  function write(value: unknown): string {
    const unlisted = new Set<string>();
    const text = writeExactly(value, (type, instance) => {
      const name = names.get(type) ?? meet(type, instance);
      if (name === undefined) unlisted.add(type.name);
      return name ?? '';
    });
    if (unlisted.size === 0) return text;
    // Said last, when it is known that nothing else is in the way.
    throw new Error(
      `it holds a ${[...unlisted].join(' and a ')}, which a hit could not give back. ` +
        'Return plain data, or list each class in `classes`',
    );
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
 * an exponent and digits, and nothing else. So their classes need not be listed.
 */
export function isDecimal(instance: object): boolean {
  const fields = Object.keys(instance).filter((name) => name !== 'constructor');
  return /^[cd],e,s$/.test(fields.toSorted().join()) && 'toJSON' in instance;
}

/**
 * The same in every process that runs this code. A class's name would not do: each clone of
 * `Decimal` has that name, and a precision of its own.
 */
function decimalId(type: Class): string {
  const settings = Object.entries(type).filter(([, setting]) => Object(setting) !== setting);
  return `decimal ${hash('sha256', sourceOf(type) + settings.join(), 'base64url').slice(0, 12)}`;
}
