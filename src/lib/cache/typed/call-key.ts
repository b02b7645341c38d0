import { hash } from 'node:crypto';
import { stringify } from 'devalue';
import { MAX_KEY_LENGTH } from '../cache.definition.js';

/** The key of a call. Different arguments always give different keys. Throws if it cannot be sure. */
export function callKey(parts: unknown[]): string {
  const text = stringify(parts, {
    Buffer: (value: unknown) => Buffer.isBuffer(value) && [value.toString('base64')],
    Data: (value: unknown) => isDataClass(value) && [value.constructor.name, { ...value }],
  });
  return text.length <= MAX_KEY_LENGTH ? text : hash('sha256', text, 'base64url');
}

/** An instance of a class without methods or getters, such as a DTO, hides nothing from a key. */
function isDataClass(value: unknown): value is object {
  if (typeof value !== 'object' || value === null) return false;
  let depth = 0;
  let prototype: object | null = Object.getPrototypeOf(value);
  for (
    ;
    prototype && Object.getPrototypeOf(prototype);
    prototype = Object.getPrototypeOf(prototype)
  ) {
    if (Reflect.ownKeys(prototype).some((name) => name !== 'constructor')) return false;
    depth++;
  }
  return depth > 0;
}
