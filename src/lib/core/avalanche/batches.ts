import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { OnceLog } from '../../support/logs.js';
import type { Step } from '../../support/tracing/step.js';
import { isOutage } from '../errors.js';
import type { Loaded, Origin, Results } from '../origin.js';
import type { Read } from '../read-request.js';
import type { ReadSettings } from '../settings.js';
import type { Shared } from '../shared.js';
import type { Queue } from './gate.js';

export const MAX_BATCH_KEYS = 500;
/** Under load, a batch waits this long to collect more keys. A single miss is sent at once. */
const GATHER_MS = 5;

/** Takes a batch through the gate, and to the database. */
type Send = (batch: Batch) => Promise<Results>;

/**
 * Reads that share one query. It keeps collecting them while it waits at the gate, so a lower rate
 * of queries gives larger batches.
 */
export class Batch {
  isOpen = true;
  results!: Promise<Results>;
  readonly reads: Read[] = [];
  private readonly waits: Step[] = [];

  add(read: Read): Step {
    const atGate = read.trace.begin('gate');
    this.reads.push(read);
    this.waits.push(atGate);
    return atGate;
  }

  /** Call it just before the query. A read that joined later could get a row from before it began. */
  close(): Read[] {
    this.isOpen = false;
    for (const atGate of this.waits) atGate.end();
    return this.reads;
  }
}

/** Collects the misses of one cache that arrive together, so that they share one query. */
export class Batches {
  private readonly maxKeys: number;
  /** The newest batch of each group. Only reads of the same group share one. */
  private readonly newest = new Map<unknown, Batch>();
  private running = 0;
  private lastSize = 0;
  private readonly logger = new OnceLog('Cache');

  constructor(
    private readonly settings: Pick<ReadSettings, 'name' | 'loads' | 'timeoutMs'>,
    private readonly origin: Origin,
    { switches }: Pick<Shared, 'switches'>,
  ) {
    const isOn = settings.loads === 'batches' && switches.isOn('batching') && switches.isOn('gate');
    this.maxKeys = isOn ? MAX_BATCH_KEYS : 1;
  }

  /** Adds the read to a batch, and gives its value. If the batch is a new one, `send` sends it. */
  async join(read: Read, queue: Queue | undefined, send: Send): Promise<Loaded> {
    this.origin.noteMiss(read);
    const beganAt = performance.now();
    // Reads inside a load are batched only with each other. Other reads may be waiting for that
    // load's slot, so sharing a batch with them could deadlock.
    const group = read.outer ?? queue;
    const loaded = await this.load(read, send, group, read.handler || !queue ? 1 : this.maxKeys);
    if (!read.background) this.warnIfSlow(performance.now() - beganAt);
    return loaded;
  }

  private async load(read: Read, send: Send, group: unknown, maxKeys: number): Promise<Loaded> {
    const { origin } = this;
    const again = (): Promise<Loaded> => this.load(read, send, undefined, 1);
    if (origin.needsCaller(read)) return this.load(origin.forCaller(read), send, undefined, 1);

    const newest = maxKeys > 1 ? this.newest.get(group) : undefined;
    const batch = newest?.isOpen && newest.reads.length < maxKeys ? newest : new Batch();
    const atGate = batch.add(read);
    if (batch !== newest) {
      batch.results = maxKeys > 1 ? this.gatherAndSend(batch, send, group) : send(batch);
    }

    const { reads } = batch;
    let results: Results;
    try {
      results = await atGate.endWith(batch.results);
    } catch (error) {
      if (isOutage(error)) throw error;
      if (origin.needsCaller(read)) return again();
      if (reads.length === 1) throw error;
      // Log the error here. If all the retries below succeed, nobody else will see it.
      this.logger.warn(`The loader of "${this.settings.name}" failed for a batch of keys.`, error);
      // One key can fail a whole query. Halving the batch finds it, and serves the others.
      if (reads.every(({ id }) => id === read.id)) throw error;
      return this.load(read, send, batch, Math.floor(reads.length / 2));
    }

    if (origin.needsCaller(read)) return again();
    try {
      return results.valueFor(read);
    } catch (notCacheable) {
      // Load the key again alone. The value may be a stream, which only one caller can read. Or
      // another key of the batch may be the reason why it cannot be cached.
      if (reads.length > 1) return again();
      throw notCacheable;
    }
  }

  private async gatherAndSend(batch: Batch, send: Send, group: unknown): Promise<Results> {
    const isUnderLoad = this.lastSize > 1 || this.running > 0;
    this.newest.set(group, batch);
    await (isUnderLoad ? sleep(GATHER_MS) : nextTurn());
    this.running++;
    try {
      return await send(batch);
    } finally {
      this.lastSize = batch.reads.length;
      this.running--;
      if (this.newest.get(group) === batch) this.newest.delete(group);
    }
  }

  private warnIfSlow(tookMs: number): void {
    const { name, timeoutMs } = this.settings;
    if (tookMs <= timeoutMs) return;
    this.logger.warn(
      `A load of "${name}" took longer than the ${timeoutMs} ms that its readers wait. ` +
        'It is stored for later readers. If such loads are normal, raise timeoutMs.',
    );
  }
}
