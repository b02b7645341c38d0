import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Switches } from '../../support/defences.js';
import { type Content, toContent } from '../copies/answer.js';
import type { CacheSettings } from '../cache.definition.js';
import type { Gate, Lane } from './gate.js';

const MAX_BATCH_KEYS = 500;
/** Under load, a batch waits this long for more keys. A miss that is alone goes at once. */
const GATHER_MS = 5;

/** A route's handler: a way to load one key. */
export type Handler = () => Promise<unknown>;

interface Batch {
  keys: Set<string>;
  /** Set while the batch serves one request only, since a handler's 4xx is about its request. */
  handler: Handler | undefined;
  values: Promise<Map<string, unknown>>;
}

/** Loads keys from MySQL through the gate. Misses that arrive together share one query. */
export class Origin {
  keysLoaded = 0;
  private readonly gathering = new Map<Lane, Batch>();
  private readonly maxKeys: number;
  private inFlight = 0;
  private lastSize = 0;

  constructor(
    private readonly settings: CacheSettings,
    private readonly gate: Gate,
    switches: Switches,
  ) {
    this.maxKeys = switches.isOn('batching') && switches.isOn('gate') ? MAX_BATCH_KEYS : 1;
  }

  async load(key: string, lane: Lane, handler?: Handler): Promise<Content> {
    const open = this.gathering.get(lane);
    const batch = open && open.keys.size < this.maxKeys ? open : this.open(lane);
    batch.handler = batch.keys.size === 0 ? handler : undefined;
    batch.keys.add(key);
    return toContent((await batch.values).get(key));
  }

  async loadWithoutGate(key: string, handler?: Handler): Promise<Content> {
    return toContent((await this.query([key], handler)).get(key));
  }

  private open(lane: Lane): Batch {
    const keys = new Set<string>();
    const close = (): void => {
      if (this.gathering.get(lane) === batch) this.gathering.delete(lane);
    };
    // A batch gathers while it waits at the gate, so the tighter the rate, the larger it grows.
    // It closes as it is sent: a key that joined later could get a row older than its read.
    const send = (): Promise<Map<string, unknown>> => {
      close();
      return this.query([...keys], batch.handler);
    };
    const busy = this.maxKeys > 1 && (this.inFlight > 0 || this.lastSize > 1);
    const gathered = busy ? sleep(GATHER_MS) : nextTurn();
    const values = gathered.then(() => this.gate.pass(lane, send)).finally(close);
    const batch: Batch = { keys, handler: undefined, values };
    this.gathering.set(lane, batch);
    return batch;
  }

  /** A miss that is alone runs its route's handler. Several need the cache's batch loader. */
  private async query(keys: string[], handler?: Handler): Promise<Map<string, unknown>> {
    this.keysLoaded += keys.length;
    this.lastSize = keys.length;
    this.inFlight++;
    try {
      if (handler) return new Map([[keys[0]!, await handler()]]);
      return await this.settings.load(keys);
    } finally {
      this.inFlight--;
    }
  }
}
