import type { Type } from '@nestjs/common';
import { DevalueError, parse, stringify } from 'devalue';
import type { Codec } from '../copies/codec.js';

/** Not as the Uint8Array that it is: that would bring along the whole pool that it was cut from. */
export const BUFFER = {
  reduce: (value: unknown): unknown => Buffer.isBuffer(value) && [value.toString('base64')],
  revive: ([text]: [string]): Buffer => Buffer.from(text, 'base64'),
};

/**
 * A decorated method must give the same on a hit as on a miss. So this keeps what JSON would
 * change: dates, big integers, maps, buffers, and the classes that it is told of. An entity that
 * lost its class would also lose its `@Exclude()`, and show a password. It refuses any other class.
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

/** devalue would drop the `total` of a list in silence. */
function refuseExtraProperties(value: unknown): void {
  const last = Array.isArray(value) && Object.keys(value).at(-1);
  if (last && !/^\d+$/.test(last)) throw new Error(`it holds an array with a property "${last}"`);
}

function describe({ value }: DevalueError): string {
  const kind: string = Object(value).constructor?.name ?? typeof value;
  return `it holds a ${kind}, which a hit could not give back. Return plain data, or list the class in \`classes\``;
}
