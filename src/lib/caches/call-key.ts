import { hash } from 'node:crypto';
import { MAX_KEY_LENGTH } from './cache.definition.js';
import { isDecimal } from './values/exact-codec.js';
import { type Class, NotExact, readExactly, writeExactly } from './values/exact-text.js';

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
    this.data = writeExactly(parts, (type, instance) => {
      if (!isDataClass(type) && !isDecimal(instance)) throw new NotExact(`a ${type.name}`);
      if (!classes.includes(type)) classes.push(type);
      return `${classes.indexOf(type)} ${type.name}`;
    });
    this.text =
      this.data.length <= MAX_KEY_LENGTH ? this.data : hash('sha256', this.data, 'base64url');
  }

  /** A copy of the parts as they were. */
  restore(): unknown[] {
    return readExactly(this.data, (name) => this.classes[parseInt(name, 10)]!) as unknown[];
  }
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
