import { Inject, Injectable } from '@nestjs/common';
import { OwnWrites } from '../rows/own-writes.js';
import { apartFromLoads } from '../host/async-contexts.js';
import { HostStatements } from '../host/host-statements.js';
import { chunks } from '../support/chunks.js';
import { Clock } from '../support/clock.js';
import { BREAKWATER_OPTIONS } from '../support/options.js';
import type { Cache } from './cache.js';
import { type Answer, toContent } from '../core/copies/copy.js';
import { LoadScopes } from './load-scope.js';
import { NotCacheable } from '../core/errors.js';
import { MAX_BATCH_KEYS } from '../core/avalanche/batches.js';
import type { ReadOptions } from '../core/read-request.js';
import { type CallerOptions, CachedCalls } from './cached-calls.js';
import { mayDependOn } from './reading.js';

/**
 * The app's own code reads a loader's cache through this. Unlike a route, such code may be about to
 * save what it reads, or be inside a transaction. So it gets the rules of a decorated method.
 */
@Injectable()
export class LoaderReads {
  constructor(
    @Inject(BREAKWATER_OPTIONS) private readonly options: CallerOptions,
    private readonly calls: CachedCalls,
    private readonly statements: HostStatements,
    private readonly ownWrites: OwnWrites,
    private readonly scopes: LoadScopes,
    private readonly clock: Clock,
  ) {}

  /** One answer for each key. */
  each(cache: Cache, rawKeys: string[], given?: ReadOptions): (Answer | Promise<Answer>)[] {
    const consistency = this.calls.consistencyFor(
      given?.consistency ?? cache.settings.chosenConsistency,
    );
    // On Node 20, a spread that adds a field takes longer than the rest of a hit.
    const options = Object.assign({}, given, { consistency });
    // If one of several keys is malformed, the caller must still get the others' promises.
    const read = (key: string): Answer | Promise<Answer> =>
      rawKeys.length === 1 ? cache.ask(key, options) : cache.get(key, options);
    const { current } = this.scopes;
    // A loader that reads another cache is in nobody's transaction.
    if (current?.isInCallersContext === false) return rawKeys.map(read);
    const isInside = this.isInsideTransaction();
    const written = isInside ? undefined : this.ownWrites.uncommittedForCaller();
    if (!isInside && !written) return rawKeys.map(read);

    // An entry holds committed rows only, and a caller inside a transaction must see its own writes.
    // The usual read comes first, if we or the caller's load must learn what a value depends on.
    const ids = rawKeys.map((key) => cache.entryIdFor(cache.parseKey(key)));
    const usual = written || current ? rawKeys.map((key) => cache.get(key, options)) : [];
    const reloads = Promise.allSettled(usual).then((results) => {
      const now = this.clock.now();
      const isInDoubt = (id: string, index: number): boolean =>
        results[index]?.status !== 'rejected' && (!written || mayDependOn(cache, id, written, now));
      return loadInCallersContext(cache, [...new Set(ids.filter(isInDoubt))]);
    });
    return ids.map(async (id, index) => (await reloads).get(id) ?? usual[index]!);
  }

  /** What `@InjectCache` gives. A cache that is declared as `bounded` has accepted old values. */
  forInjection(cache: Cache): Cache {
    if (cache.settings.chosenConsistency === 'bounded') return cache;
    const reads: Pick<Cache, 'get' | 'getMany'> = {
      get: async (key, options) => this.each(cache, [key], options)[0]!,
      getMany: async (keys, options) =>
        Promise.all(this.each(cache, keys, options) as Promise<Answer>[]),
    };
    return new Proxy(cache, {
      get: (_, name) => Reflect.get(Object.hasOwn(reads, name) ? reads : cache, name),
    });
  }

  private isInsideTransaction(): boolean {
    const { inTransaction } = this.options;
    return (
      this.statements.ambientManager !== undefined ||
      (inTransaction !== undefined && apartFromLoads(inTransaction) === true)
    );
  }
}

/** Nothing that it loads is stored. */
function loadInCallersContext(cache: Cache, ids: string[]): Map<string, Promise<Answer>> {
  const { load, loads } = cache.settings;
  return new Map(
    chunks(ids, loads === 'batches' ? MAX_BATCH_KEYS : 1).flatMap((batch) => {
      const loading = load(batch);
      return batch.map((id) => [id, loading.then((rows) => answerOf(cache, rows.get(id)))]);
    }),
  );
}

/** Gives a value the form that a hit would have. */
async function answerOf({ name, settings }: Cache, loaded: unknown): Promise<Answer> {
  const { serialize, codec } = settings;
  const value =
    serialize && loaded !== undefined && loaded !== null ? await serialize(loaded) : loaded;
  try {
    return { ...toContent(codec.encode(value)), source: 'origin', stored: false };
  } catch (error) {
    throw new NotCacheable(name, (error as Error).message, value);
  }
}
