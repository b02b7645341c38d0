import type { WatchedTables } from '../../changes/rows/watched-tables.js';
import { anyTagOf, isWide } from '../../changes/tags.js';
import { OnceLog } from '../../support/once-log.js';
import type { CacheSettings } from '../cache.definition.js';
import { type Content, toContent } from '../copies/answer.js';
import type { LoadScope } from '../load-scope.js';
import { NotCacheable } from './not-cacheable.js';

/** Past this many, a copy depends on whole tables and caches, which keeps it small and quick to check. */
const MAX_TAGS = 1000;

/** A loaded value in the form in which it is stored, with all that it depends on. */
export interface Packed extends Pick<LoadScope, 'freshUntil' | 'staleBecause'> {
  content: Content;
  tags: string[];
}

/** The one step between a value and its copy, whether a handler or the loader returned it. */
export class Packer {
  private readonly log = new OnceLog('Cache');

  constructor(
    private readonly settings: CacheSettings,
    private readonly tables: WatchedTables,
  ) {}

  /** Throws `NotCacheable` for a value that cannot be cached rightly. */
  async pack(key: string, loaded: unknown, scope: LoadScope): Promise<Packed> {
    const { name, serialize, dependsOn, codec, tagsOf } = this.settings;
    const given = loaded ?? undefined;
    const value = serialize && given !== undefined ? await serialize(given) : loaded;
    try {
      if (scope.privateBecause) throw new Error(scope.privateBecause);
      const content = toContent(codec.encode(value));
      const others = [...this.tables.tagsOf(dependsOn?.(key, given) ?? []), ...scope.tags];
      const { freshUntil, staleBecause } = scope;
      return { content, tags: [...tagsOf(key), ...limited(others)], freshUntil, staleBecause };
    } catch (error) {
      const refusal = new NotCacheable(name, (error as Error).message, value);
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
