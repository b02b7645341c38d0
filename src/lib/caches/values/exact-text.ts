import { inspect, types } from 'node:util';
import { parse, stringify } from 'devalue';
import { extraPropertyOf, kindOf } from './object-kind.js';

export interface Class {
  readonly name: string;
  readonly prototype: object;
}

/** What devalue cannot say about an object: its class, and its properties that are not enumerable. */
type Shape = [className: string | null, hasOwnConstructor: boolean, hidden: string[]];
type Fields = Record<string, unknown>;

/** Starts a text that lists shapes beside the value. No text of devalue's starts with it. */
const WITH_SHAPES = '+';
/** The built-in classes that devalue writes whole, and that hold no other values. */
const SIMPLE = /^(Date|RegExp|URL|URLSearchParams|ArrayBuffer|Duration|Instant|Plain\w+|Zoned\w+)$/;

/**
 * A view's buffer is often Node's shared pool, which holds other requests' data. devalue would
 * write all of that buffer.
 */
const REDUCERS = {
  Bytes: (view: unknown): unknown =>
    ArrayBuffer.isView(view) && [
      kindOf(view).className,
      Buffer.from(view.buffer, view.byteOffset, view.byteLength).toString('base64'),
    ],
};
const REVIVERS = {
  Bytes([className, base64]: [string, string]): unknown {
    const bytes = Buffer.from(base64, 'base64');
    if (className === 'Buffer') return bytes;
    const View = Reflect.get(globalThis, className) as new (buffer: ArrayBuffer) => unknown;
    return new View(new Uint8Array(bytes).buffer);
  },
};

/** Its message says what a value holds that cannot be written. */
export class NotExact extends Error {}

/**
 * Writes a value so that `readExactly` gives an equal one, or throws `NotExact`. It looks at every
 * property of every object, and leaves none out. `nameOf` names the class of an instance.
 */
export function writeExactly(
  value: unknown,
  nameOf: (type: Class, instance: object) => string,
): string {
  const copier = new Copier(nameOf);
  const data = copier.copy(value);
  const reducers = copier.hasBytes ? REDUCERS : undefined;
  if (copier.shapes.size === 0) return stringify(data, reducers);
  return WITH_SHAPES + stringify([data, [...copier.shapes.values()]], reducers);
}

export function readExactly(text: string, classOf: (name: string) => Class): unknown {
  if (text[0] !== WITH_SHAPES) return parse(text, REVIVERS);
  // devalue keeps identity, so the objects in these lists are the very ones inside `data`. They get
  // their classes last. Filling them in would otherwise call their classes' setters.
  const [data, shapes] = parse(text.slice(1), REVIVERS) as [unknown, [Shape, Fields[]][]];
  for (const [[className, hasOwnConstructor, hidden], objects] of shapes) {
    const type = className === null ? undefined : classOf(className);
    for (const object of objects) {
      if (hasOwnConstructor) Reflect.set(object, 'constructor', type);
      for (const name of hidden) Object.defineProperty(object, name, { enumerable: false });
      if (type) Object.setPrototypeOf(object, type.prototype);
    }
  }
  return data;
}

/** Copies a value into the plain data that devalue keeps whole, and notes the rest in `shapes`. */
class Copier {
  readonly shapes = new Map<string, [Shape, Fields[]]>();
  hasBytes = false;
  private readonly copies = new Map<object, unknown>();

  constructor(private readonly nameOf: (type: Class, instance: object) => string) {}

  copy(value: unknown): unknown {
    if (typeof value === 'function' || typeof value === 'symbol')
      throw new NotExact(`a ${typeof value}`);
    if (typeof value !== 'object' || value === null) return value;
    const known = this.copies.get(value);
    if (known) return known;

    // A Proxy may answer for names that it does not list. Those of Prisma's result extensions list
    // every field. They are known by their own way to print themselves.
    if (types.isProxy(value) && !Reflect.ownKeys(value).includes(inspect.custom))
      throw new NotExact('a Proxy');
    const { kind, className } = kindOf(value);
    if (kind === 'built-in') return this.copyBuiltIn(value, className);
    if (kind === 'private') throw new NotExact(`${one(value)} with #private members`);
    if (kind === 'derived') throw new NotExact(`${one(value)}, which extends a built-in class`);
    return this.copyFields(value as Fields, kind === 'instance');
  }

  private copyFields(object: Fields, isInstance: boolean): Fields {
    const prototype = Object.getPrototypeOf(object) as object | null;
    const copy = this.remember(object, (prototype ? {} : Object.create(null)) as Fields);
    const hidden: string[] = [];
    let ownConstructor: Class | undefined;
    const refusal = (what: string, name: PropertyKey): NotExact =>
      new NotExact(`${one(object)} with ${what} "${String(name)}"`);

    for (const name of Reflect.ownKeys(object)) {
      if (name === inspect.custom) continue;
      if (typeof name === 'symbol' || name === '__proto__') throw refusal('a property', name);
      const property = Object.getOwnPropertyDescriptor(object, name);
      // It keeps its state somewhere else. Reading a lazy relation would even send a query.
      if (property?.set) throw refusal('a lazy or tracked property', name);
      // This runs a getter, so a computed field is stored as what it gave.
      const field = object[name];
      if (types.isPromise(field)) {
        if (property?.get) field.catch(() => undefined);
        throw refusal('a Promise in', name);
      }
      if (typeof field === 'function') {
        // The decimals of decimal.js, big.js and Prisma hold their class, which has their settings.
        if (name !== 'constructor' || !isInstance) throw refusal('a function in', name);
        ownConstructor = field;
      } else if (property?.enumerable === false) {
        // This is how an ORM ties an entity to its session. A copy's changes would not be flushed.
        if (typeof field === 'object' && field !== null) throw refusal('hidden state in', name);
        hidden.push(name);
      }
      // The constructor keeps its place among the keys.
      copy[name] = field === ownConstructor ? undefined : this.copy(field);
    }

    const type = isInstance ? (ownConstructor ?? object.constructor) : undefined;
    if (type && type.prototype !== prototype) throw new NotExact('an object that inherits fields');
    if (type || hidden.length > 0)
      this.addShape([type ? this.nameOf(type, object) : null, !!ownConstructor, hidden], copy);
    return copy;
  }

  private copyBuiltIn(value: object, className: string): unknown {
    const extra = extraPropertyOf(value);
    if (extra) throw new NotExact(`${one(value)} with a property "${extra}"`);
    if (Array.isArray(value)) {
      const copy = this.remember(value, [] as unknown[]);
      copy.length = value.length;
      value.forEach((item, index) => (copy[index] = this.copy(item)));
      return copy;
    }
    if (types.isMap(value)) {
      const copy = this.remember(value, new Map());
      for (const [key, item] of value) copy.set(this.copy(key), this.copy(item));
      return copy;
    }
    if (types.isSet(value)) {
      const copy = this.remember(value, new Set());
      for (const item of value) copy.add(this.copy(item));
      return copy;
    }
    if (ArrayBuffer.isView(value)) this.hasBytes = true;
    else if (!SIMPLE.test(className)) throw new NotExact(one(value));
    return value;
  }

  private remember<Copy>(original: object, copy: Copy): Copy {
    this.copies.set(original, copy);
    return copy;
  }

  private addShape(shape: Shape, copy: Fields): void {
    const id = JSON.stringify(shape);
    const known = this.shapes.get(id);
    if (known) known[1].push(copy);
    else this.shapes.set(id, [shape, [copy]]);
  }
}

function one(value: object): string {
  const name = kindOf(value).className || 'Object';
  return `${/^[AEIO]/i.test(name) ? 'an' : 'a'} ${name}`;
}
