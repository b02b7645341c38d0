// The text is JSON. Whatever JSON cannot hold is a list, whose first item says what it stands for:
//
//     [new Tag(7, 'new'), new Tag(8, undefined), new Date(5)]
//
//     {"shapes": [{"fields": ["id", "name"], "class": "Tag"}],
//      "data": ["list", [0, 7, "new"], [0, 8, []], ["date", 5]]}
//
// A number there is the index of a *shape*, so the names of an entity's fields are written only once.
// devalue writes the rarer values. For entities and rows, it takes twice as long as this.
import { inspect, types } from 'node:util';
import { parse, stringify } from 'devalue';
import { extraPropertyOf, kindOf } from './object-kind.js';

export interface Class {
  readonly name: string;
  readonly prototype: object;
}

/** What objects of one kind have in common. */
interface Shape {
  fields: string[];
  /** It is `null` for an object with no prototype, and missing for a plain one. */
  class?: string | null;
  /** The fields that are not enumerable. */
  hidden?: string[];
}

type Item = null | boolean | number | string | Item[];
type Fields = Record<string, unknown>;
type NameOf = (type: Class, instance: object) => string;

/** The built-in classes that devalue writes whole, and that hold no other values. */
const SIMPLE = /^(RegExp|URL|URLSearchParams|ArrayBuffer|Duration|Instant|Plain\w+|Zoned\w+)$/;

/** The rows of a join repeat their parent's columns. A text this long is written only once. */
const LONG_TEXT = 32;
/** A deeper value could be written, and then use up the stack of the code that reads it. */
const MAX_DEPTH = 1000;

/** Its message says what a value holds that cannot be written. */
export class NotExact extends Error {}

/**
 * Writes a value so that `readExactly` gives an equal one, or throws `NotExact`. It looks at every
 * property of every object, and leaves none out. `nameOf` names the class of an instance.
 */
export function writeExactly(value: unknown, nameOf: NameOf): string {
  const writer = new Writer(nameOf);
  const data = writer.write(value);
  return `{"shapes":[${[...writer.shapes.keys()].join()}],"data":${JSON.stringify(data)}}`;
}

export function readExactly(text: string, classOf: (name: string) => Class): unknown {
  const { shapes, data } = JSON.parse(text) as { shapes: Shape[]; data: Item };
  return new Reader(shapes, classOf).read(data);
}

class Writer {
  /** The index of each shape, by its JSON. */
  readonly shapes = new Map<string, number>();
  /** Objects and long texts are numbered as they are met. The next time, the number is written. */
  private readonly numbers = new Map<object | string, number>();
  private depth = 0;

  constructor(private readonly nameOf: NameOf) {}

  write(value: unknown): Item {
    if (typeof value === 'string') return (value.length >= LONG_TEXT && this.again(value)) || value;
    if (typeof value === 'boolean' || value === null) return value;
    if (typeof value === 'number' && Number.isFinite(value) && !Object.is(value, -0)) return value;
    if (value === undefined) return [];
    if (typeof value === 'function' || typeof value === 'symbol')
      throw new NotExact(`a ${typeof value}`);
    if (typeof value !== 'object') return ['primitive', stringify(value)];
    if (++this.depth > MAX_DEPTH) throw new NotExact(`objects that are nested ${MAX_DEPTH} deep`);
    const item = this.again(value) ?? this.writeObject(value);
    this.depth--;
    return item;
  }

  private again(value: object | string): Item | undefined {
    const number = this.numbers.get(value);
    if (number !== undefined) return ['again', number];
    this.numbers.set(value, this.numbers.size);
    return undefined;
  }

  private writeObject(value: object): Item {
    // A Proxy may answer for names that it does not list. Those of Prisma's result extensions list
    // every field. They are known by their own way to print themselves.
    if (types.isProxy(value) && !Reflect.ownKeys(value).includes(inspect.custom))
      throw new NotExact('a Proxy');
    const { kind, className } = kindOf(value);
    if (kind === 'built-in') return this.writeBuiltIn(value, className);
    if (kind === 'private') throw new NotExact(`${one(value)} with #private members`);
    if (kind === 'derived') throw new NotExact(`${one(value)}, which extends a built-in class`);
    return this.writeFields(value as Fields, kind === 'instance');
  }

  private writeFields(object: Fields, isInstance: boolean): Item {
    const symbol = Object.getOwnPropertySymbols(object).find((name) => name !== inspect.custom);
    if (symbol) throw refusal(object, 'a property', symbol);
    const prototype = Object.getPrototypeOf(object) as object | null;
    const type = isInstance ? object.constructor : undefined;
    const shape: Shape = { fields: Object.getOwnPropertyNames(object) };
    const items: Item[] = [0];

    for (const name of shape.fields) {
      if (name === '__proto__') throw refusal(object, 'a property', name);
      const property = Object.getOwnPropertyDescriptor(object, name);
      // It keeps its state somewhere else. Reading a lazy relation would even send a query.
      if (property?.set) throw refusal(object, 'a lazy or tracked property', name);
      // This runs a getter, so a computed field is stored as what it gave.
      const field = object[name];
      if (typeof field === 'function') {
        // The decimals of decimal.js, big.js and Prisma hold their class, which has their settings.
        if (name !== 'constructor' || !isInstance) throw refusal(object, 'a function in', name);
        items.push(['class', this.nameOf(field, object)]);
        continue;
      }
      const isObject = typeof field === 'object' && field !== null;
      if (isObject && types.isPromise(field)) {
        if (property?.get) field.catch(() => undefined);
        throw refusal(object, 'a Promise in', name);
      }
      if (property?.enumerable === false) {
        // This is how an ORM ties an entity to its session. A copy's changes would not be flushed.
        if (isObject) throw refusal(object, 'hidden state in', name);
        (shape.hidden ??= []).push(name);
      }
      items.push(this.write(field));
    }

    if (isInstance && type?.prototype !== prototype)
      throw new NotExact('an object that inherits fields');
    if (type || !prototype) shape.class = type ? this.nameOf(type, object) : null;
    const json = JSON.stringify(shape);
    if (!this.shapes.has(json)) this.shapes.set(json, this.shapes.size);
    items[0] = this.shapes.get(json)!;
    return items;
  }

  private writeBuiltIn(value: object, className: string): Item {
    const extra = extraPropertyOf(value);
    if (extra) throw new NotExact(`${one(value)} with a property "${extra}"`);
    const list = (kind: string, parts: unknown[]): Item => [
      kind,
      ...parts.map((part) => this.write(part)),
    ];
    if (className === 'Date') return ['date', this.write((value as Date).getTime())];
    if (Array.isArray(value)) {
      // `includes` finds a hole too. The last name is `length`.
      const indexes = value.includes(undefined) && Object.getOwnPropertyNames(value).slice(0, -1);
      if (!indexes || indexes.length === value.length) return list('list', value);
      return list('sparse', [value.length, ...indexes.flatMap((index) => [index, value[+index]])]);
    }
    if (types.isMap(value)) return list('map', [...value].flat());
    if (types.isSet(value)) return list('set', [...value]);
    if (ArrayBuffer.isView(value)) {
      // Only the view's own bytes. Its buffer is often Node's pool, which holds other requests' data.
      const bytes = Buffer.from(value.buffer, value.byteOffset, value.byteLength);
      return ['bytes', className, bytes.toString('base64')];
    }
    if (!SIMPLE.test(className)) throw new NotExact(one(value));
    return ['simple', stringify(value)];
  }
}

class Reader {
  /** By the writer's numbers. Each is added before its parts are read, since they may hold it. */
  private readonly numbered: unknown[] = [];
  private readonly prototypes: (object | null)[];

  constructor(
    private readonly shapes: Shape[],
    private readonly classOf: (name: string) => Class,
  ) {
    this.prototypes = shapes.map(({ class: name }) => {
      if (name === undefined) return Object.prototype;
      return name === null ? null : classOf(name).prototype;
    });
  }

  read(item: Item | undefined): unknown {
    if (typeof item === 'string' && item.length >= LONG_TEXT) return this.add(item);
    if (!Array.isArray(item)) return item;
    const kind = item[0];
    if (typeof kind === 'number') return this.readFields(item, kind);
    switch (kind) {
      case undefined:
        return undefined;
      case 'date':
        return this.add(new Date(this.read(item[1]) as number));
      case 'list':
        return this.fill([] as unknown[], item.slice(1), (list, part) => list.push(part));
      case 'set':
        return this.fill(new Set(), item.slice(1), (set, part) => set.add(part));
      case 'map':
        return this.fillPairs(new Map(), item.slice(1), (map, key, part) => map.set(key, part));
      case 'sparse':
        return this.fillPairs(Array(item[1]), item.slice(2), Reflect.set);
      case 'bytes':
        return this.add(viewOf(item[1] as string, Buffer.from(item[2] as string, 'base64')));
      case 'simple':
        return this.add(parse(item[1] as string));
      case 'primitive':
        return parse(item[1] as string);
      case 'class':
        return this.classOf(item[1] as string);
      default:
        // Only `again` is left.
        return this.numbered[item[1] as number];
    }
  }

  private readFields(items: Item[], index: number): Fields {
    const { fields, hidden } = this.shapes[index]!;
    const prototype = this.prototypes[index] as object | null;
    const object: Fields = this.add(prototype === Object.prototype ? {} : Object.create(prototype));
    const { reserved } = kindOf(object);
    for (let at = 0; at < fields.length; at++) {
      const name = fields[at]!;
      const value = this.read(items[at + 1]);
      const enumerable = !hidden?.includes(name);
      // Assigning to a reserved name would call a setter of the class, or fail.
      if (enumerable && (reserved.length === 0 || !reserved.includes(name))) object[name] = value;
      else Object.defineProperty(object, name, { value, enumerable, ...CHANGEABLE });
    }
    return object;
  }

  private fill<T extends object>(target: T, items: Item[], put: (to: T, part: never) => void): T {
    this.add(target);
    for (const item of items) put(target, this.read(item) as never);
    return target;
  }

  private fillPairs<T extends object>(
    target: T,
    items: Item[],
    put: (to: T, key: never, part: unknown) => void,
  ): T {
    this.add(target);
    for (let at = 0; at < items.length; at += 2)
      put(target, this.read(items[at]) as never, this.read(items[at + 1]));
    return target;
  }

  private add<T>(value: T): T {
    this.numbered.push(value);
    return value;
  }
}

const CHANGEABLE = { writable: true, configurable: true };

function viewOf(className: string, bytes: Buffer): object {
  if (className === 'Buffer') return bytes;
  const View = Reflect.get(globalThis, className) as new (buffer: ArrayBuffer) => object;
  return new View(new Uint8Array(bytes).buffer);
}

function refusal(object: object, what: string, name: PropertyKey): NotExact {
  return new NotExact(`${one(object)} with ${what} "${String(name)}"`);
}

function one(value: object): string {
  const name = kindOf(value).className || 'Object';
  return `${/^[AEIO]/i.test(name) ? 'an' : 'a'} ${name}`;
}
