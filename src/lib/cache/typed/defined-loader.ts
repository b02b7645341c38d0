import { fold } from '../../changes/rows/fold.js';
import { keyTag } from '../../changes/tags.js';
import { ASK_ALONE, type Load } from '../loading/loader.js';
import type { DefinedCache } from './define-cache.js';

/** Gives the canonical text of a typed key. */
export function textOf({ key }: DefinedCache, typed: unknown): string {
  return key.format(key.parse(key.format(typed)));
}

/** Turns a defined cache's loader into one that takes and gives keys as text. */
export function loaderOf(cache: DefinedCache, services: () => never[]): Load {
  const { spec, key, name } = cache;
  return async (asked, scope) => {
    const keys = asked.map((text) => key.parse(text));
    if (!spec.load) return new Map([[asked[0]!, await spec.loadOne(keys[0], ...services())]]);
    const rows = [...(await spec.load(keys, ...services()))];
    const values = new Map(rows.map(([one, value]) => [textOf(cache, one), value]));
    if (!key.isText || values.size === 0) return values;

    // The database may have answered `Café` with the row `cafe`. Only a query for one key can tell.
    const found = new Set(rows.map(([one]) => folded(one)));
    const doubtful = asked.filter((text, index) => {
      const own = folded(keys[index]);
      return !values.has(text) && (own === undefined || found.has(own) || found.has(undefined));
    });
    if (asked.length > 1)
      return new Map([...values, ...doubtful.map((text) => [text, ASK_ALONE] as const)]);
    const own = folded(keys[0]);
    const row =
      rows.length === 1 ? rows[0] : rows.find(([one]) => own !== undefined && folded(one) === own);
    if (doubtful.length === 0 || !row) return values;
    // A write invalidates the key as the row spells it, so the copy must depend on that key too.
    scope?.dependOn([keyTag(name, textOf(cache, row[0]))]);
    return new Map([[asked[0]!, row[1]]]);
  };
}

function folded(key: unknown): string | undefined {
  const parts = typeof key === 'object' ? Object.values(key!) : [key];
  const folds = parts.map((part) => fold(String(part)));
  return folds.every((one) => one !== undefined) ? folds.toSorted().join() : undefined;
}
