import { toContent } from '../core/copies/copy.js';
import { NotCacheable } from '../core/errors.js';
import { anyTagOf, isWide } from '../core/log/tags.js';
import type { Loaded } from '../core/origin.js';
import type { Derived, Deriver } from '../derived/deriver.js';
import type { Dependency } from '../rows/watch.js';
import { VIEWS_TAG, type WatchedTables } from '../rows/watched-tables.js';
import { Switches } from '../support/defences.js';
import { OnceLog } from '../support/logs.js';
import type { CacheSettings } from './cache-settings.js';
import { LoadHistory } from './explanation.js';
import type { LoadScope } from './load-scope.js';
import { isBytes } from './values/codec.js';

/**
 * A copy with more tags than this depends on whole tables and caches instead. That keeps the copy
 * small and quick to check.
 */
const MAX_TAGS = 1000;

const OR_WAIVE = 'If the TTL is enough for this value, say so with `dependsOn: () => []`';

export interface LoadedValue {
  /** As the loader or the handler returned it. */
  loaded: unknown;
  /** After the cache's `serialize`. */
  serialized: unknown;
}

type FromStatements = Partial<ReturnType<Deriver['derive']>>;

/** Turns a loaded value into its stored form, whether a handler or the loader returned it. */
export class Packer {
  readonly history = new LoadHistory();
  private readonly logger = new OnceLog('Cache');

  constructor(
    private readonly settings: CacheSettings,
    private readonly tables: WatchedTables,
    private readonly deriver?: Deriver,
    private readonly switches = new Switches(),
  ) {}

  /** Runs as part of the load, because the app's `serialize` may run a query or read a cache. */
  async serialize(values: Map<string, unknown>): Promise<Map<string, LoadedValue>> {
    const { serialize } = this.settings;
    const byKey = new Map<string, LoadedValue>();
    for (const [key, loaded] of values) {
      const staysAsItIs = !serialize || loaded === undefined || loaded === null || isBytes(loaded);
      byKey.set(key, { loaded, serialized: staysAsItIs ? loaded : await serialize(loaded) });
    }
    return byKey;
  }

  /** Throws `NotCacheable` for a value that cannot be cached correctly. */
  pack(key: string, value: LoadedValue | undefined, scope: LoadScope): Loaded {
    const { name, dependsOn, codec } = this.settings;
    try {
      if (scope.privateBecause) throw new Error(scope.privateBecause);
      const content = toContent(codec.encode(value?.serialized));
      // The value may hold a view of its caller's async context, which has only now been read.
      if (scope.privateBecause) throw new Error(scope.privateBecause);
      const rows = dependsOn?.(key, value?.loaded ?? undefined) ?? [];
      const declaredTags = [...this.tables.tagsOf(rows), ...scope.tags];
      const declared = declaredTables(this.tables, dependsOn, rows, scope.declaredTables);
      const derives = this.settings.derives || scope.derives;
      const isWaived = !derives && !declared;
      const read = isWaived ? {} : this.fromStatements(scope, derives ? undefined : declared);
      return {
        content,
        ...this.tagsFor(key, declaredTags, read, scope),
        expiresAt: Math.min(scope.expiresAt, isWaived ? Infinity : scope.clockLastsUntil),
        staleBecause: scope.staleBecause,
      };
    } catch (error) {
      const refusal = new NotCacheable(name, (error as Error).message, value?.serialized);
      this.logger.warn(refusal.message);
      this.history.noteNotStored(refusal.reason);
      throw refusal;
    }
  }

  /**
   * Every table that a value was read from must be able to outdate it, and this throws if one cannot.
   * With `declared` tables, the others count whole. Without, the rows are derived from the SQL.
   */
  private fromStatements(scope: LoadScope, declared: Set<string> | undefined): FromStatements {
    const { sources } = scope;
    if (!sources) return {};
    if (declared?.size !== 0 && scope.sent.length === 0 && !scope.hasReadCache) {
      throw new Error(
        'it sent no statement through pg, mysql2 or mariadb. Read its rows inside it, and not ' +
          `from a memo. Give Prisma a driver adapter. ${OR_WAIVE}`,
      );
    }
    if (!declared && scope.unheardBecause) throw new Error(scope.unheardBecause);
    if (sources.unknownBecause) throw new Error(`${sources.unknownBecause}. ${OR_WAIVE}`);
    const undeclared = [...sources.tables].filter((name) => !declared?.has(name));
    this.tables.requireWatched(undeclared);
    if (!declared) return this.deriver!.derive(sources);
    return { tags: undeclared.flatMap((name) => this.tables.tagsOfWhole(name)) };
  }

  /** Puts the tags together, now and again when the probes of this load and its inner reads have ended. */
  private tagsFor(
    key: string,
    declared: string[],
    read: FromStatements,
    { provisional, sources }: LoadScope,
  ): Pick<Loaded, 'tags' | 'narrowerTags'> {
    const views = read.tags && sources?.readsView ? [VIEWS_TAG] : [];
    const all = ({ tags = [] }: Partial<Derived>, inherited: (readonly string[])[]): string[] => [
      ...this.settings.tagsOf(key),
      ...(this.switches.isOn('dependencies')
        ? limited([declared, views, tags, ...inherited].flat())
        : []),
    ];
    const final = (derived: Partial<Derived>, inherited: (readonly string[])[]): string[] => {
      const tags = all(derived, inherited);
      this.history.noteStored(tags, derived.wholeBecause);
      return tags;
    };
    if (!read.narrower && provisional.length === 0) return { tags: final(read, []) };
    const wide = provisional.map(({ tags }) => tags);
    const narrow = Promise.all(provisional.map(({ narrowerTags }) => narrowerTags));
    const narrowerTags = narrow.then(async (inner) => final((await read.narrower) ?? read, inner));
    return { tags: all(read, wide), narrowerTags };
  }
}

/**
 * Adds the tables that `rows` names to `before`. With `() => []` the app says that the TTL, or
 * `tx.invalidate`, is enough, and then nothing is added. A function that takes arguments says no
 * such thing, even if it gives an empty list for this value.
 */
export function declaredTables(
  tables: WatchedTables,
  dependsOn: ((...args: never[]) => unknown) | undefined,
  rows: readonly Dependency[],
  before: Set<string> | undefined,
): Set<string> | undefined {
  if (rows.length === 0 && !dependsOn?.length) return before;
  return new Set([...(before ?? []), ...rows.map(({ table }) => tables.nameOf(table))]);
}

/** For code that wraps the app's `dependsOn`. It keeps the number of parameters, for the above. */
export function keepingWaiver<Wrapper>(
  own: (...args: never[]) => unknown,
  wrapper: Wrapper,
): Wrapper {
  return Object.defineProperty(wrapper, 'length', { value: own.length });
}

function limited(tags: string[]): string[] {
  const distinct = [...new Set(tags)];
  if (distinct.length <= MAX_TAGS) return distinct;
  return [...new Set(distinct.map((tag) => (isWide(tag) ? tag : anyTagOf(tag))))];
}
