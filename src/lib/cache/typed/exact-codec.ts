import type { Type } from '@nestjs/common';
import { DevalueError, parse, stringify } from 'devalue';
import type { Codec } from '../copies/codec.js';

/**
 * Stores a Buffer as base64. Storing it as a Uint8Array would include the whole shared memory pool
 * that Node allocated it from.
 */
export const BUFFER = {
  reduce: (value: unknown): unknown => Buffer.isBuffer(value) && [value.toString('base64')],
  revive: ([text]: [string]): Buffer => Buffer.from(text, 'base64'),
};

/**
 * A decorated method must return the same value on a hit as on a miss. So this codec preserves what
 * JSON would change: dates, big integers, maps, buffers, and instances of the given classes. It
 * refuses instances of any other class. An entity that lost its class would also lose its
 * `@Exclude()` decorators, and could expose a password.
 */
export function exactCodec(classes: readonly Type<object>[]): Codec {
  const reducers: Record<string, (value: unknown) => unknown> = {
    Buffer: BUFFER.reduce,
    Array: refuseExtraProperties,
  };
  const revivers: NonNullable<Parameters<typeof parse>[1]> = { Buffer: BUFFER.revive };
  for (const { name, prototype } of classes) {
    // The first of two classes with one name wins, and values of the other are refused.
    reducers[`class ${name}`] ??= (value) =>
      Boolean(value) && Object.getPrototypeOf(value) === prototype && { ...(value as object) };
    revivers[`class ${name}`] ??= (fields: object) => Object.setPrototypeOf(fields, prototype);
  }
  return {
    encode(value) {
      try {
        return value === null ? undefined : stringify(value, reducers);
      } catch (error) {
        throw error instanceof DevalueError ? new Error(describe(error)) : error;
      }
    },
    decode: (body) => parse(body, revivers),
  };
}

/** devalue would silently drop an array's extra properties, such as a list's `total`. */
function refuseExtraProperties(value: unknown): void {
  const last = Array.isArray(value) && Object.keys(value).at(-1);
  if (last && !/^\d+$/.test(last)) throw new Error(`it holds an array with a property "${last}"`);
}

function describe({ value }: DevalueError): string {
  const kind: string = Object(value).constructor?.name ?? typeof value;
  return `it holds a ${kind}, which a hit could not give back. Return plain data, or list the class in \`classes\``;
}
