import type { CacheSettings } from '../caches/cache.definition.js';
import type { Cache } from '../caches/cache.js';
import type { Answer, Found } from '../core/copies/copy.js';
import { LoadScope } from '../caches/load-scope.js';
import { Packer } from '../caches/packer.js';
import type { WatchedTables } from '../rows/watched-tables.js';
import { withoutContext } from '../support/without-context.js';

type Reads =
  | 'name'
  | 'parseKey'
  | 'get'
  | 'getMany'
  | 'peekAll'
  | 'decode'
  | 'whyMissed'
  | 'lastKnown'
  | 'forget';

/** Tags need the database's schema, and a cache that keeps nothing has no use for them. */
const NO_TAGS = {
  tagsOf: (): string[] => [],
  nameOf: (): string => '',
} as unknown as WatchedTables;

/** A cache that keeps nothing. Keys and values take the same steps as on a real miss. */
export class TestCache<T = unknown> implements Pick<Cache<T>, Reads> {
  readonly name: string;
  readonly parseKey: (raw: string) => string;
  private readonly packer: Packer;

  constructor(readonly settings: CacheSettings<T>) {
    this.name = settings.name;
    this.parseKey = settings.parseKey;
    this.packer = new Packer(settings, NO_TAGS);
  }

  async get(rawKey: string): Promise<Answer> {
    const key = this.parseKey(rawKey);
    // As in production, so that a loader which looks for the caller's tenant fails its test.
    const values = await withoutContext(async () =>
      this.packer.serialize(await this.settings.load([key])),
    );
    const { content } = this.packer.pack(key, values.get(key), new LoadScope(0));
    return { ...content, source: 'origin', stored: false };
  }

  getMany(rawKeys: string[]): Promise<Answer[]> {
    return Promise.all(rawKeys.map((key) => this.get(key)));
  }

  decode(found: Found): T {
    return this.settings.codec.decode(found.body) as T;
  }

  peekAll(): undefined {}

  whyMissed(): undefined {}

  lastKnown(): undefined {}

  forget(): void {}
}
