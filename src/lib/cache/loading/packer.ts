import type { WatchedTables } from '../../changes/rows/watched-tables.js';
import { anyTagOf, isWide } from '../../changes/tags.js';
import { Switches } from '../../support/defences.js';
import { OnceLog } from '../../support/once-log.js';
import type { CacheSettings } from '../cache.definition.js';
import { type Content, toContent } from '../copies/answer.js';
import { isBytes } from '../copies/codec.js';
import type { LoadScope } from '../load-scope.js';
import { NotCacheable } from './not-cacheable.js';

/**
 * A copy with more tags than this depends on whole tables and caches instead. That keeps the copy
 * small and quick to check.
 */
const MAX_TAGS = 1000;

export interface Value {
  /** As the loader or the handler returned it. */
  loaded: unknown;
  /** After the cache's `serialize`. */
  serialized: unknown;
}

/** A loaded value in the form in which it is stored, with all that it depends on. */
export interface Packed extends Pick<LoadScope, 'freshUntil' | 'staleBecause'> {
  content: Content;
  tags: string[];
}

/** Turns a loaded value into its stored form, whether a handler or the loader returned it. */
export class Packer {
  private readonly log = new OnceLog('Cache');

  constructor(
    private readonly settings: CacheSettings,
    private readonly tables: WatchedTables,
    private readonly switches = new Switches(),
  ) {}

  /** Runs as part of the load, because the app's `serialize` may run a query or read a cache. */
  async serialize(values: Map<string, unknown>): Promise<Map<string, Value>> {
    const { serialize } = this.settings;
    const byKey = new Map<string, Value>();
    for (const [key, loaded] of values) {
      const staysAsItIs = !serialize || loaded === undefined || loaded === null || isBytes(loaded);
      byKey.set(key, { loaded, serialized: staysAsItIs ? loaded : await serialize(loaded) });
    }
    return byKey;
  }

  /** Throws `NotCacheable` for a value that cannot be cached correctly. */
  pack(key: string, value: Value | undefined, scope: LoadScope): Packed {
    const { name, dependsOn, codec, tagsOf } = this.settings;
    try {
      if (scope.privateBecause) throw new Error(scope.privateBecause);
      const content = toContent(codec.encode(value?.serialized));
      const rows = dependsOn?.(key, value?.loaded ?? undefined) ?? [];
      const others = this.switches.isOn('dependencies')
        ? [...this.tables.tagsOf(rows), ...scope.tags]
        : [];
      const { freshUntil, staleBecause } = scope;
      return { content, tags: [...tagsOf(key), ...limited(others)], freshUntil, staleBecause };
    } catch (error) {
      const refusal = new NotCacheable(name, (error as Error).message, value?.serialized);
      this.log.warn(refusal.message);
      throw refusal;
    }
  }
}

function limited(tags: string[]): string[] {
  const distinct = [...new Set(tags)];
  if (distinct.length <= MAX_TAGS) return distinct;
  return [...new Set(distinct.map((tag) => (isWide(tag) ? tag : anyTagOf(tag))))];
}
