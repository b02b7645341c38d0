import { hash } from 'node:crypto';
import { parse, stringify } from 'devalue';
import { MAX_KEY_LENGTH } from '../cache.definition.js';
import { BUFFER } from './exact-codec.js';

/**
 * The key of a call, as of the moment of that call. Different data always gives a different key.
 */
export class CallKey {
  readonly text: string;
  private readonly data: string;
  private readonly prototypes: object[] = [];

  /** Throws for a value whose state the key cannot capture, such as a function or a service. */
  constructor(parts: unknown[]) {
    this.data = stringify(parts, {
      Buffer: BUFFER.reduce,
      Data: (value: unknown) =>
        isDataClass(value) && [
          this.prototypes.push(Object.getPrototypeOf(value)) - 1,
          value.constructor.name,
          { ...value },
        ],
    });
    this.text =
      this.data.length <= MAX_KEY_LENGTH ? this.data : hash('sha256', this.data, 'base64url');
  }

  /** A copy of the parts as they were. */
  restore(): unknown[] {
    return parse(this.data, {
      Buffer: BUFFER.revive,
      Data: ([index, , fields]: [number, string, object]) =>
        Object.setPrototypeOf(fields, this.prototypes[index]!),
    });
  }
}

/**
 * True for an instance of a class without methods or getters, such as a DTO. Its fields describe it
 * completely, so it can be part of a key.
 */
function isDataClass(value: unknown): value is object {
  if (typeof value !== 'object' || value === null) return false;
  const classes: object[] = [];
  for (let next = Object.getPrototypeOf(value); next; next = Object.getPrototypeOf(next))
    classes.push(next);
  // The last one is `Object.prototype`.
  classes.pop();
  return (
    classes.length > 0 &&
    classes.every((one) => Reflect.ownKeys(one).length <= 1 && Object.hasOwn(one, 'constructor'))
  );
}
