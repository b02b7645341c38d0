import { Stream } from 'node:stream';
import { types } from 'node:util';
import { StreamableFile } from '@nestjs/common';
import { OnceLog } from '../../support/logs.js';
import { requiredCopiesOf } from '../../support/packages.js';
import { extraPropertyOf, kindOf } from './object-kind.js';

/** Turns a value into the text that is stored, and back. */
export interface Codec {
  /** Gives nothing for a value that means "absent". Throws for one that it cannot hold. */
  encode(value: unknown): string | undefined;
  decode(body: string): unknown;
}

function jsonCodec(replacer?: (name: string, value: unknown) => unknown): Codec {
  return {
    encode(value) {
      if (value === undefined || value === null) return undefined;
      // Nest sends these as raw bytes. Their JSON would hold their internal fields instead.
      if (isBytes(value)) throw new Error('it is a file or a stream');
      const body: string | undefined = JSON.stringify(value, replacer);
      if (body === undefined) throw new Error(`JSON cannot hold a ${typeof value}`);
      return body;
    },
    decode: (body) => JSON.parse(body),
  };
}

/** Encodes a value as a route would send it. */
export const JSON_CODEC = jsonCodec();

/**
 * For a defined cache, whose values are returned to code. It refuses what JSON would turn into `{}`
 * or `null`.
 *
 * It logs a field that JSON leaves out, such as a getter of an entity. A miss lacks that field too.
 * Adding it would be wrong, because a route sends the stored text, and the field may be a secret.
 */
export function strictJsonCodec(cache: string): Codec {
  const logger = new OnceLog('Cache');
  // The replacer gets what `toJSON` returned, so a class that has one decides for itself.
  return jsonCodec((_name, value) => {
    if (typeof value === 'number' && !Number.isFinite(value))
      throw new Error(`JSON cannot hold ${value}`);
    if (typeof value !== 'object' || value === null) return value;
    if (IS_EMPTY_AS_JSON.some((test) => test(value)))
      throw new Error(`JSON cannot hold a ${kindOf(value).className}`);
    const { kind, className } = kindOf(value);
    // The class is gone on a hit, and a serialiser would then send the hidden fields to the client.
    if (kind !== 'plain' && hidesFields(value.constructor)) {
      throw new Error(
        `JSON loses the @Exclude() of ${className}. Add \`serialize: instanceToPlain\``,
      );
    }
    const lost = lostInJson(value);
    if (lost) {
      logger.warn(
        `The values of "${cache}" are stored as JSON, which leaves out ${lost}. Give the cache a ` +
          '`serialize` that returns plain data, with the fields that its readers need.',
      );
    }
    return value;
  });
}

const IS_EMPTY_AS_JSON: ((value: object) => boolean)[] = [
  types.isMap,
  types.isSet,
  types.isPromise,
  types.isRegExp,
  types.isAnyArrayBuffer,
  types.isDataView,
];

function lostInJson(value: object): string | undefined {
  const { kind, className, getters } = kindOf(value);
  if (kind === 'private') return `the #private fields of ${className}`;
  if (types.isTypedArray(value)) return `the type and the length of a ${className}`;
  const hidden = Array.isArray(value)
    ? extraPropertyOf(value)
    : [...getters, ...Object.getOwnPropertyNames(value)].find(
        (name) => !Object.prototype.propertyIsEnumerable.call(value, name),
      );
  return hidden && `"${hidden}" of ${className}`;
}

export function isBytes(value: unknown): boolean {
  return (
    ArrayBuffer.isView(value) ||
    [StreamableFile, Stream, ReadableStream, Blob].some((type) => value instanceof type)
  );
}

/** Where class-transformer keeps what `@Exclude()` has said. It has no public way to ask. */
interface Decorators {
  getStrategy(type: unknown): string;
  getExcludedMetadatas(type: unknown): { options?: { toClassOnly?: boolean } }[];
  getExposedMetadatas(type: unknown): object[];
}

const STORAGE_FILE = 'class-transformer/cjs/storage.js';

const known = new WeakMap<object, boolean>();

function decoratorStores(): Decorators[] {
  const copies = requiredCopiesOf<{ defaultMetadataStorage: Decorators }>(STORAGE_FILE);
  return copies.map(({ defaultMetadataStorage }) => defaultMetadataStorage);
}

/** What a class's decorators tell a serialiser to show and to hide. Its source text lacks that. */
export function visibilityOf(type: object): string {
  const rules = decoratorStores().map((decorators) => [
    decorators.getStrategy(type),
    decorators.getExcludedMetadatas(type),
    decorators.getExposedMetadatas(type),
  ]);
  return JSON.stringify(rules);
}

/** Whether Nest's serialiser, or the app's own `instanceToPlain`, would hide a field of this class. */
function hidesFields(type: object): boolean {
  let hides = known.get(type);
  if (hides === undefined) {
    hides = decoratorStores().some(
      (decorators) =>
        decorators.getStrategy(type) === 'excludeAll' ||
        decorators.getExcludedMetadatas(type).some(({ options }) => !options?.toClassOnly),
    );
    known.set(type, hides);
  }
  return hides;
}

/** A field that holds a promise is a lazy relation. */
type Dropped = undefined | symbol | ((...args: never[]) => unknown) | PromiseLike<unknown>;

/**
 * The type of a value after `JSON.stringify` and `JSON.parse`: a `Date` is a string, and
 * methods and lazy relations are gone.
 */
export type AsJson<T> = T extends { toJSON(): infer Json }
  ? AsJson<Json>
  : T extends readonly unknown[]
    ? { [Index in keyof T]: AsJson<T[Index]> }
    : T extends ReadonlyMap<unknown, unknown> | ReadonlySet<unknown>
      ? T
      : T extends object
        ? Fields<T>
        : T;

type Fields<T> = {
  [
    Name in keyof T as T[Name] extends null ? Name : T[Name] extends Dropped | null ? never : Name
  ]: AsJson<T[Name]>;
};
