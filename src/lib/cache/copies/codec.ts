import { Stream } from 'node:stream';
import { StreamableFile } from '@nestjs/common';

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
 * For values that are returned to code. It refuses what JSON would silently turn into `{}` or
 * `null`.
 */
export const STRICT_JSON_CODEC = jsonCodec((_name, value) => {
  const kind = [Map, Set, Promise, RegExp].find((type) => value instanceof type)?.name;
  if (kind) throw new Error(`JSON cannot hold a ${kind}`);
  if (typeof value === 'number' && !Number.isFinite(value))
    throw new Error(`JSON cannot hold ${value}`);
  return value;
});

export function isBytes(value: unknown): boolean {
  return (
    ArrayBuffer.isView(value) ||
    [StreamableFile, Stream, ReadableStream, Blob].some((type) => value instanceof type)
  );
}
