import { commonSpelling } from '../core/log/spellings.js';
import { OnceLog } from '../support/logs.js';
import type { Load } from './loader.js';
import type { DefinedCache } from './define-cache.js';

/** Gives the canonical text of a typed key. */
export function textOf({ key }: DefinedCache, typed: unknown): string {
  return key.format(key.parse(key.format(typed)));
}

/**
 * Turns a defined cache's loader into one that takes and gives keys as text. A row goes only to the
 * key that it was returned for. A key that looks alike may be another tenant's.
 */
export function loaderOf(cache: DefinedCache, services: () => never[]): Load {
  const { spec, key, name } = cache;
  const log = new OnceLog('Cache');
  return async (asked) => {
    const keys = asked.map((text) => key.parse(text));
    if (!spec.load) return new Map([[asked[0]!, await spec.loadOne(keys[0], ...services())]]);
    const rows = [...(await spec.load(keys, ...services()))];
    const values = new Map(rows.map(([one, value]) => [textOf(cache, one), value]));
    if (key.isText && hasOtherSpelling(asked, values)) {
      log.warn(
        `The loader of "${name}" returned a row under another spelling of a key, so that key is ` +
          'absent. If the two are one key, return the row under the key as it was asked for, or use loadOne.',
      );
    }
    return values;
  };
}

function hasOtherSpelling(asked: string[], values: Map<string, unknown>): boolean {
  const missing = new Set(asked.filter((text) => !values.has(text)).map(commonSpelling));
  missing.delete(undefined);
  return missing.size > 0 && [...values.keys()].some((text) => missing.has(commonSpelling(text)));
}
