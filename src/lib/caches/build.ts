import { hash } from 'node:crypto';
import type { OnApplicationBootstrap } from '@nestjs/common';
import type { Database } from '../stores/database/database.js';
import { AppFiles } from './app-files.js';
import type { CacheSettings } from './cache-settings.js';
import { sourceOf } from './values/object-kind.js';

export interface BuildOptions {
  /**
   * Tells this app's entries from those of other apps with the same `keyPrefix`. By default it is
   * made from the package's name, the script that was started, and the root module's name.
   */
  appName?: string;
}

export interface AppModules {
  /** The name of the root module. */
  root: string | undefined;
  /** The class or the factory of each provider, controller, guard and the like. */
  classes: unknown[];
}

/**
 * Entries belong to the build that made them. Another app, or the next deploy of this one, may make
 * a different value for the same key, so each build has Redis keys of its own. Tags hold no build,
 * so a write by any of them outdates the entries of all.
 */
export class Build implements OnApplicationBootstrap {
  private readonly files = new AppFiles();
  /** Empty if the key prefix already says it. */
  private readonly app: string;
  private readonly classes: Set<unknown>;
  private code: string | undefined;
  private isCodeNeeded = false;

  constructor(
    { appName, keyPrefix }: BuildOptions & { keyPrefix: string },
    { root, classes }: AppModules,
    private readonly database: Database,
  ) {
    this.classes = new Set(classes);
    this.app = appName === keyPrefix ? '' : digest(appName ?? [this.files.name, root]);
  }

  /** Reads the files now, so that no request has to wait for that. */
  onApplicationBootstrap(): void {
    if (this.isCodeNeeded) this.code ??= this.hashCode();
  }

  /**
   * The name of a cache's entries in Redis. It is made on first use, because a DataSource lists no
   * entities until it has connected.
   */
  entriesName({ name, route, version, sources }: CacheSettings): () => string {
    const entries = route ? `${name}/${route.name}` : name;
    if (version !== undefined) {
      const fixed = marked(entries, this.app, version === 1 ? '' : `v${version}`);
      return () => fixed;
    }
    this.isCodeNeeded = true;
    const own = [...sources.values, route?.handler].map(sourceOf);
    let made: string | undefined;
    return () =>
      (made ??= marked(entries, digest([this.app, (this.code ??= this.hashCode()), own])));
  }

  /** A Bloom filter is slow to build, so a deploy keeps it unless the code that lists keys changes. */
  filterName({ name, version, sources }: CacheSettings): string {
    return marked(name, version ? this.app : digest([this.app, sourceOf(sources.keys)]));
  }

  /**
   * The files hold all of the app's code, unless another program has loaded the app, as a test
   * runner or a serverless runtime does. The classes that Nest knows are there in either case.
   */
  private hashCode(): string {
    // A Set's iterator also visits what is added on the way.
    for (const type of this.classes) if (type) this.classes.add(Object.getPrototypeOf(type));
    const texts = new Set([...this.classes].map(sourceOf));
    const columns = (this.database.adapter.dataSource?.entityMetadatas ?? []).flatMap((entity) =>
      entity.columns.map(({ propertyPath, databaseName, type, isSelect }) =>
        JSON.stringify([entity.tableName, propertyPath, databaseName, String(type), isSelect]),
      ),
    );
    return digest([this.files.hashes(), [...texts].toSorted(), columns.toSorted()]);
  }
}

export function digest(data: unknown): string {
  return hash('sha256', JSON.stringify(data)).slice(0, 12);
}

/** No cache's name holds an `@`. */
function marked(name: string, ...marks: string[]): string {
  return [name, ...marks.filter(Boolean)].join('@');
}
