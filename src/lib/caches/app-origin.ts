import type { Slot } from '../core/avalanche/gate.js';
import { keyOfEntry } from '../core/copies/entry-id.js';
import { NotCacheable } from '../core/errors.js';
import type { Loaded, Origin, Results } from '../core/origin.js';
import type { KeyIndex } from '../core/penetration/existing-keys.js';
import type { Read } from '../core/read-request.js';
import { Step } from '../support/tracing/step.js';
import { withoutContext } from '../support/without-context.js';
import type { CacheSettings } from './cache-settings.js';
import type { Handler, LoadScope, LoadScopes } from './load-scope.js';
import type { Misses } from './misses.js';
import type { Packer, LoadedValue } from './packer.js';

/** A read, with the fields that the core only carries. */
export interface AppRead extends Read {
  readonly handler?: Handler;
  readonly outer?: LoadScope;
  /** Set if the app's code asked for it. The warmer's reads run in nobody's async context. */
  readonly hasCaller?: true;
}

/**
 * Runs the app's code for a miss. It runs in a `LoadScope`, which hears its statements, and the
 * `Packer` then decides from those whether the value may be stored.
 */
export class AppOrigin implements Origin {
  keysLoaded = 0;
  /** Set once the loader has looked for the tenant in the async context. */
  private needsTenant = false;

  constructor(
    private readonly settings: CacheSettings,
    private readonly scopes: LoadScopes,
    private readonly packer: Packer,
    private readonly misses: Misses,
  ) {}

  noteMiss(read: Read): void {
    this.misses.note(read);
  }

  needsCaller({ id, handler }: Read): boolean {
    return this.needsTenant && !handler && keyOfEntry(id) !== id;
  }

  /**
   * A loader that looks for the tenant and finds none may give no rows, or those of every tenant.
   * So for a caller with a tenant, it must run as a handler does: alone, in that caller's context.
   */
  forCaller(read: AppRead): Read {
    const { id, hasCaller } = read;
    const { name, load } = this.settings;
    if (!hasCaller) throw new NotCacheable(name, 'its loader needs a caller', undefined);
    return { ...read, handler: async () => (await load([id])).get(id) };
  }

  query(reads: AppRead[], slot: Slot | undefined): Promise<Results> {
    const steps = reads.map(({ trace }) => trace.begin('query'));
    const run = (): Promise<Results> => Step.leaderOf(steps).run(() => this.load(reads, slot));
    // A handler runs alone, in its caller's async context. The loader is shared by all callers, so
    // it runs outside that context, where it sees no caller's tenant or transaction.
    const results = reads[0]!.handler ? run() : withoutContext(run);
    for (const step of steps) void step.endWith(results);
    return results;
  }

  private load(reads: AppRead[], slot: Slot | undefined): Promise<Results> {
    const { outer, handler, background } = reads[0]!;
    const ids = [...new Set(reads.map(({ id }) => id))];
    if (background !== 'audit') this.keysLoaded += ids.length;
    return this.scopes
      .run(outer, slot, async (scope): Promise<Results> => {
        scope.isInCallersContext = handler !== undefined;
        const values = await this.packer.serialize(
          handler ? new Map([[ids[0]!, await handler(scope)]]) : await this.runLoader(ids, scope),
        );
        return { valueFor: (read: AppRead) => this.pack(read, values.get(read.id), scope) };
      })
      .catch(NotCacheable.rethrowWithoutValue);
  }

  private async runLoader(ids: string[], scope: LoadScope): Promise<Map<string, unknown>> {
    try {
      return await this.settings.load(ids);
    } finally {
      this.needsTenant ||= scope.lacksTenant;
    }
  }

  private pack(read: AppRead, value: LoadedValue | undefined, scope: LoadScope): Loaded {
    const { name } = this.settings;
    const unshared = read.handler?.unsharedBecause;
    if (unshared) throw new NotCacheable(name, unshared, value?.serialized);
    return this.packer.pack(read.id, value, scope);
  }
}

/**
 * Lists keys outside the caller's async context, as a loader runs. Otherwise a tenant filter, or the
 * ORM's own cache, could leave keys out. So could whatever keeps a value out of the cache, such as
 * a replica, row-level security or a caught error. The Bloom filter would then hide rows that exist.
 */
export function keyPagesOf(index: KeyIndex, scopes: LoadScopes): KeyIndex['page'] {
  return async (after, limit, slot) => {
    const [keys, { privateBecause }] = await withoutContext(() =>
      scopes.run(
        undefined,
        slot,
        async (scope) => [await index.page(after, limit), scope] as const,
      ),
    );
    if (!privateBecause) return keys;
    throw new Error(`the list of keys may lack some, because ${privateBecause}`);
  };
}
