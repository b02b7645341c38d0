import { BadRequestException } from '@nestjs/common';
import { z } from 'zod';
import type { Dependency } from '../rows/watch.js';
import { aFunction, checkOptions } from '../support/options.js';
import type { CacheOptions, CacheSettings } from './cache-settings.js';
import type { AnySpec } from './define-cache.js';
import { settingsOf } from './defined-caches.js';
import { type KeyType, MAX_KEY_LENGTH } from './keys.js';
import { JSON_CODEC } from './values/codec.js';

/** A cache declared by name, with `forFeature({ name, useFactory })`. See `defineCache`. */
export interface CacheDefinition<T = unknown> extends CacheOptions<T> {
  load(this: void, keys: string[]): Promise<ReadonlyMap<string | number, T>>;
  /**
   * Gives the canonical form of a key, or throws an `HttpException`. The spellings that give the
   * same key (`Foo` and `foo`, `7` and `007`) share one entry.
   */
  parseKey?: (raw: string) => string;
  dependsOn?(this: void, key: string, value: T | undefined): readonly Dependency[];
  /** The same as `listKeys` and `highestKey`. */
  keys?: {
    page(after: string | undefined, limit: number): Promise<string[]>;
    highest?(): Promise<string | undefined>;
  };
}

const schema = z.looseObject(
  {
    load: aFunction,
    parseKey: aFunction.optional(),
    dependsOn: aFunction.optional(),
    keys: z.object({ page: aFunction, highest: aFunction.optional() }, 'an object').optional(),
  },
  'an object',
);

const AS_TEXT: KeyType<string> = { format: String, parse: String, isText: true };

/**
 * It is a defined cache whose keys are text, with two differences. A miss of its routes runs their
 * handlers. And it stores any value as a route would send it, even where JSON loses a part.
 */
export function settingsOfNamed<T>(name: string, definition: CacheDefinition<T>): CacheSettings {
  checkOptions(`Cache "${name}"`, schema, definition);
  const { parseKey = parseAnyKey, dependsOn = () => [], keys, ...rest } = definition;
  const filterKeys = { listKeys: keys?.page.bind(keys), highestKey: keys?.highest?.bind(keys) };
  const spec = { ...rest, ...filterKeys, name, key: AS_TEXT, dependsOn } as AnySpec;
  const settings = settingsOf(spec, () => [], parseKey);
  // A bound function has no source text.
  const sources = { ...settings.sources, keys: keys && Reflect.get(keys, 'page') };
  return { ...settings, sources, routesRun: 'handler', codec: JSON_CODEC };
}

function parseAnyKey(raw: string): string {
  if (raw.length > 0 && raw.length <= MAX_KEY_LENGTH) return raw;
  throw new BadRequestException(`A key has 1 to ${MAX_KEY_LENGTH} characters.`);
}
