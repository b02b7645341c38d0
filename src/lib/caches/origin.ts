import type { Switches } from '../support/defences.js';
import { OnceLog } from '../support/once-log.js';
import { Step } from '../support/tracing/step.js';
import { withoutContext } from '../support/without-context.js';
import type { Gate, Lane } from '../core/avalanche/gate.js';
import type { Slot } from '../core/avalanche/slot.js';
import type { CacheSettings } from './cache.definition.js';
import { keyOfEntry } from '../core/copies/entry-id.js';
import type { LoadScope, LoadScopes } from './load-scope.js';
import { isOutage } from '../core/errors.js';
import type { Read } from '../core/old-read.js';
import { Batches } from '../core/avalanche/batches.js';
import { NotCacheable } from '../core/not-cacheable.js';
import type { Packed, Packer, Value } from './packer.js';

export const MAX_BATCH_KEYS = 500;

/** One reader's request for one key. If it has no lane, it bypasses the gate. */
export interface Ask extends Pick<Read, 'key' | 'handler' | 'outer'> {
  lane: Lane | undefined;
  trace?: Step;
}

/** A request that has joined a batch. */
interface Waiting extends Ask {
  atGate: Step;
  trace: Step;
}

/** What one query gave. */
interface Values {
  byKey: Map<string, Value>;
  scope: LoadScope;
}

/** Loads keys from the database through the gate. Misses that arrive together share one query. */
export class Origin {
  keysLoaded = 0;
  private readonly maxKeys: number;
  /** Set once the loader has looked for the tenant in the async context. */
  private needsTenant = false;
  private readonly log = new OnceLog('Cache');
  private readonly batches = new Batches<Waiting, Values>(
    (first, send) => this.admit(first, send),
    (asks, slot) => this.timeQuery(asks, slot),
  );

  constructor(
    private readonly settings: CacheSettings,
    private readonly gate: Gate,
    private readonly scopes: LoadScopes,
    private readonly packer: Packer,
    switches: Switches,
  ) {
    const batches =
      settings.loads === 'batches' && switches.isOn('batching') && switches.isOn('gate');
    this.maxKeys = batches ? MAX_BATCH_KEYS : 1;
    // A route uses the share of the cache that it names.
    if (!settings.route) gate.enlist(settings.name, settings.newKeysPerSecond);
  }

  load(ask: Ask): Promise<Packed> {
    const { handler, lane, outer } = ask;
    if (this.needsCaller(ask)) return this.loadForCaller(ask);
    // Reads inside a load are batched only with each other. Other reads may be waiting for that
    // load's slot, so sharing a batch with them could deadlock.
    return this.loadAmong(outer ?? lane, handler || !lane ? 1 : this.maxKeys, ask);
  }

  private async loadAmong(group: unknown, maxKeys: number, ask: Ask): Promise<Packed> {
    const { trace = Step.UNWATCHED } = ask;
    const atGate = trace.begin('gate');
    const batch = this.batches.join(group, maxKeys, { ...ask, trace, atGate });
    const { asks } = batch;
    let values: Values;
    try {
      values = await atGate.endWith(batch.result);
    } catch (error) {
      if (this.needsCaller(ask) && !isOutage(error)) return this.loadForCaller(ask);
      if (asks.length === 1 || isOutage(error)) throw error;
      // Log the error here. If all the retries below succeed, nobody else will see it.
      this.log.warn(`The loader of "${this.settings.name}" failed for a batch of keys.`, error);
      // One key can fail a whole query. Halving the batch finds it, and serves the others.
      const mayBeAnotherKey = asks.some(({ key }) => key !== ask.key);
      if (mayBeAnotherKey) return this.loadAmong(batch, Math.floor(asks.length / 2), ask);
      throw error;
    }

    if (this.needsCaller(ask)) return this.loadForCaller(ask);

    const value = values.byKey.get(ask.key);
    const unshared = ask.handler?.unsharedBecause;
    if (unshared) throw new NotCacheable(this.settings.name, unshared, value?.serialized);
    try {
      return this.packer.pack(ask.key, value, values.scope);
    } catch (notCacheable) {
      // Load the key again alone. The value may be a stream, which only one caller can read. Or
      // another key of the batch may be the reason why it cannot be cached.
      if (asks.length > 1) return this.loadAmong(undefined, 1, ask);
      throw notCacheable;
    }
  }

  private needsCaller({ key, handler }: Ask): boolean {
    return this.needsTenant && !handler && keyOfEntry(key) !== key;
  }

  /**
   * A loader that looks for the tenant and finds none may give no rows, or those of every tenant.
   * So for a caller with a tenant, it runs as a handler does: alone, in that caller's context.
   */
  private async loadForCaller(ask: Ask): Promise<Packed> {
    const { key, lane } = ask;
    if (lane === 'background' || lane === 'audit') {
      throw new NotCacheable(this.settings.name, 'its loader needs a caller', undefined);
    }
    const handler = async (): Promise<unknown> => (await this.settings.load([key])).get(key);
    return this.loadAmong(undefined, 1, { ...ask, handler });
  }

  private admit(ask: Ask, send: (slot?: Slot) => Promise<Values>): Promise<Values> {
    const { lane, outer, handler } = ask;
    const { name: cache, timeoutMs } = this.settings;
    const sender = { cache, timeoutMs, lender: outer?.slot, isCallers: handler !== undefined };
    return lane ? this.gate.pass(lane, send, sender) : send();
  }

  /** For every reader in the batch, the wait at the gate ends here and the query begins. */
  private timeQuery(asks: Waiting[], slot: Slot | undefined): Promise<Values> {
    for (const { atGate } of asks) atGate.end();
    const steps = asks.map(({ trace }) => trace.begin('query'));
    const values = this.query(asks, slot, Step.leaderOf(steps));
    for (const step of steps) void step.endWith(values);
    return values;
  }

  /**
   * A handler runs alone, in its caller's async context. The loader is shared by all callers, so it
   * runs outside that context, where it sees no caller's tenant or transaction.
   */
  private query(asks: Ask[], slot: Slot | undefined, step: Step): Promise<Values> {
    const { key, lane, outer, handler } = asks[0]!;
    const keys = [...new Set(asks.map((ask) => ask.key))];
    if (lane !== 'audit') this.keysLoaded += keys.length;
    const run = (): Promise<Values> =>
      this.scopes
        .run(outer, slot, async (scope) => {
          scope.isInCallersContext = handler !== undefined;
          const loaded = handler
            ? new Map([[key, await handler(scope)]])
            : await this.settings
                .load(keys)
                .finally(() => (this.needsTenant ||= scope.lacksTenant));
          return { byKey: await this.packer.serialize(loaded), scope };
        })
        .catch(NotCacheable.rethrowWithoutValue);
    return handler ? step.run(run) : withoutContext(() => step.run(run));
  }
}
