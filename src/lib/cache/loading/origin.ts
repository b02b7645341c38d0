import type { Switches } from '../../support/defences.js';
import { withoutContext } from '../../support/without-context.js';
import type { Gate, Lane } from '../avalanche/gate.js';
import { isOutage } from '../outage.js';
import type { CacheSettings } from '../cache.definition.js';
import type { LoadScope, LoadScopes } from '../load-scope.js';
import type { Read } from '../read.js';
import { Batches } from './batches.js';
import { LoaderTrial } from './loader-trial.js';
import { ASK_ALONE } from './loader.js';
import { NotCacheable } from './not-cacheable.js';
import type { Packed, Packer } from './packer.js';

const MAX_BATCH_KEYS = 500;

/** One reader's wish for one key. Without a lane, it goes past the gate. */
export interface Ask extends Pick<Read, 'key' | 'handler' | 'outer'> {
  lane: Lane | undefined;
}

interface Values {
  byKey: Map<string, unknown>;
  scope: LoadScope;
}

/** Loads keys from MySQL through the gate. Misses that arrive together share one query. */
export class Origin {
  keysLoaded = 0;
  private readonly maxKeys: number;
  private readonly trial: LoaderTrial;
  private readonly batches = new Batches<Ask, Values>(
    (first, send) => this.admit(first, send),
    (asks) => this.query(asks),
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
    this.trial = new LoaderTrial(settings.name);
    gate.enlist(settings.name);
  }

  load(ask: Ask): Promise<Packed> {
    const isAlone = !ask.lane || (ask.handler && this.trial.verdict === 'failed');
    // The reads inside one load wait for no others, which may be waiting for that load's slot.
    return this.loadAmong(ask.outer ?? ask.lane, isAlone ? 1 : this.maxKeys, ask);
  }

  private async loadAmong(group: unknown, maxKeys: number, ask: Ask): Promise<Packed> {
    const batch = this.batches.join(group, maxKeys, ask);
    const { asks } = batch;
    let values: Values | undefined;
    let packed: Packed;
    try {
      values = await batch.result;
      const value = values.byKey.get(ask.key);
      if (value === ASK_ALONE) return this.loadAmong(batch, 1, ask);
      packed = await this.packer.pack(ask.key, value, values.scope);
    } catch (error) {
      if (asks.length === 1 || isOutage(error)) throw error;
      // One key can fail a whole query. Halving the batch finds it, and serves the others.
      const mayBeAnotherKey = !values && asks.some(({ key }) => key !== ask.key);
      if (mayBeAnotherKey) return this.loadAmong(batch, Math.floor(asks.length / 2), ask);
      if (ask.handler || error instanceof NotCacheable) return this.loadAmong(batch, 1, ask);
      throw error;
    }
    if (asks.length === 1 && ask.handler) return packed;
    if (packed.content.kind === 'found') this.trial.loaderFound();
    if (packed.content.kind === 'found' || !ask.handler || this.trial.verdict === 'passed') {
      return packed;
    }
    const secondOpinion = await this.loadAmong(batch, 1, ask);
    this.trial.handlerSaid(secondOpinion.content.kind);
    return secondOpinion;
  }

  private admit({ lane, outer }: Ask, send: () => Promise<Values>): Promise<Values> {
    const { name, timeoutMs } = this.settings;
    return lane ? this.gate.pass(lane, send, { cache: name, timeoutMs, outer }) : send();
  }

  /**
   * A miss that is alone runs its handler, in its caller's async context. The loader works for
   * everybody, so it must see nobody's tenant and nobody's transaction.
   */
  private query(asks: Ask[]): Promise<Values> {
    const { key, lane, handler, outer } = asks[0]!;
    const keys = [...new Set(asks.map((ask) => ask.key))];
    if (lane !== 'audit') this.keysLoaded += keys.length;
    const run = (load: (scope: LoadScope) => Promise<Values['byKey']>): Promise<Values> =>
      this.scopes.run(outer, async (scope) => ({ byKey: await load(scope), scope }));
    if (handler && asks.length === 1)
      return run(async (scope) => new Map([[key, await handler(scope)]]));
    return withoutContext(() => run((scope) => this.settings.load(keys, scope)));
  }
}
