// Copying a value is several times faster than parsing its text, since the copy shares the strings.
// That works for a *tree*: arrays, objects, dates and buffers, none of which is held twice. Nearly
// every value is one. The others are parsed for each hit.
import type { Found } from '../../core/copies/copy.js';
import { bytesOf, type Memory, type Shelf } from '../../core/copies/memory.js';
import type { Codec } from './codec.js';
import { kindOf } from './object-kind.js';

/** A copier takes more memory than the text, so only a value that is read again and again gets one. */
const PARSES_BEFORE_COPYING = 3;
/** A deeper copy could use up the stack. */
const MAX_DEPTH = 100;
/** About what V8 takes for the parts of a copier. */
const BYTES = { object: 260, field: 16, item: 110, date: 150, buffer: 300, count: 40 };

type Fields = Record<string, unknown>;
/** Gives a new copy of one value each time. */
type Copier = () => unknown;

/** Gives each caller a value of its own, so that changing it changes nobody else's. */
export class Decoder {
  /**
   * By ETag, which is the hash of a text. So nothing here can be outdated, and it does not matter
   * whether the text came from memory or from Redis.
   */
  private readonly known: Shelf<{ parses: number; copier?: Copier }>;

  constructor(
    private readonly codec: Codec,
    private readonly maxBytes: number,
    memory: Memory,
  ) {
    this.known = memory.shelf({ maxBytes });
  }

  decode({ body, etag }: Found): unknown {
    const known = this.known.get(etag);
    if (known?.copier) return known.copier();
    const value = this.codec.decode(body);
    if (!known) this.known.set(ownCopyOf(etag), { parses: 1 }, BYTES.count);
    // Only once. A value that is no tree now will never be one.
    else if (++known.parses === PARSES_BEFORE_COPYING) this.keep(etag, value);
    return value;
  }

  private keep(etag: string, value: unknown): void {
    const bytes = bytesOfTree(value, new Set(), 0);
    if (bytes < this.maxBytes)
      this.known.set(ownCopyOf(etag), { parses: 0, copier: copierOf(value) }, bytes);
  }
}

/** An ETag from Redis is a slice of its entry, and would keep all of that text in memory. */
function ownCopyOf(text: string): string {
  return Buffer.from(text).toString();
}

/** Gives Infinity if the value is no tree. */
function bytesOfTree(value: unknown, seen: Set<object>, depth: number): number {
  if (!isObject(value)) return typeof value === 'string' ? BYTES.field + bytesOf(value) : 0;
  if (seen.has(value) || depth > MAX_DEPTH) return Infinity;
  seen.add(value);
  if (value instanceof Date) return BYTES.date;
  if (value instanceof Buffer) return BYTES.buffer + value.length;
  if (!Array.isArray(value) && !isAssignable(value)) return Infinity;
  const each = Array.isArray(value) ? BYTES.item : BYTES.field;
  let bytes = BYTES.object;
  for (const field of Object.values(value)) bytes += each + bytesOfTree(field, seen, depth + 1);
  return bytes;
}

/** Whether assigning its fields to an empty instance of its class gives an equal object. */
function isAssignable(object: object): boolean {
  const { kind, reserved } = kindOf(object);
  if (kind !== 'plain' && kind !== 'instance') return false;
  const names = Object.keys(object);
  const hasHidden = Object.getOwnPropertyNames(object).length > names.length;
  return !hasHidden && !names.some((name) => reserved.includes(name));
}

/** The copier uses no object of the tree later on, so the tree itself can go to a caller. */
function copierOf(tree: unknown): Copier {
  if (!isObject(tree)) return constant(tree);
  if (tree instanceof Date) return dateCopier(tree.getTime());
  if (tree instanceof Buffer) return bufferCopier(new Uint8Array(tree));
  return Array.isArray(tree) ? listCopier(tree.map(copierOf)) : objectCopier(tree);
}

// Each is a function of its own, so that its closure holds nothing else.
const constant =
  (value: unknown): Copier =>
  () =>
    value;
const dateCopier =
  (time: number): Copier =>
  () =>
    new Date(time);
const bufferCopier =
  (bytes: Uint8Array): Copier =>
  () =>
    Buffer.from(bytes);
const listCopier =
  (items: Copier[]): Copier =>
  () =>
    items.map((copy) => copy());

function objectCopier(object: object): Copier {
  const prototype = Object.getPrototypeOf(object) as object | null;
  const fields: Fields = { ...object };
  const nested = Object.keys(fields)
    .filter((name) => isObject(fields[name]))
    .map((name) => ({ name, copy: copierOf(fields[name]) }));
  for (const { name } of nested) fields[name] = null;
  return () => {
    const result: Fields =
      prototype === Object.prototype
        ? { ...fields }
        : Object.assign(Object.create(prototype), fields);
    for (const { name, copy } of nested) result[name] = copy();
    return result;
  };
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}
