import { setTimeout as sleep } from 'node:timers/promises';
import type { Stamp } from '../changes/trust.js';
import { withDeadline } from '../support/deadline.js';
import { type Answer, type Copy, hit, stale } from './copies/answer.js';
import { READ_DEADLINE_MS } from './avalanche/gate.js';
import { withLifetime } from './avalanche/lifetime.js';
import { asUnavailable, isClientError } from './avalanche/origin-unavailable.exception.js';
import type { Handler } from './avalanche/origin.js';
import type { Lease } from './breakdown/leases.js';
import type { Refresher } from './breakdown/refresher.js';
import type { Flight } from './breakdown/single-flight.js';
import type { CacheServices } from './cache-services.js';
import type { CacheSettings } from './cache.definition.js';
import type { Layers } from './layers.js';
import type { ReadPolicy } from './read-policy.js';

/** How long a reader waits for the holder of the lease before it loads for itself. */
const LEASE_WAIT_MS = 300;

type Step = { kind: 'answer'; answer: Answer } | { kind: 'load'; lease?: Lease } | { kind: 'wait' };

const LOAD_ALONE: Step = { kind: 'load' };
const RULED_OUT: Step = { kind: 'answer', answer: { kind: 'absent', source: 'bloom' } };

interface Read {
  key: string;
  policy: ReadPolicy;
  handler: Handler | undefined;
  flight: Flight;
  stamp: Stamp;
  /** What Redis held, fresh or not. */
  seen?: Copy;
  /** What MySQL gave, for when the deadline falls before Redis has stored it. */
  loaded?: Answer;
}

/**
 * What happens after a miss in the local cache:
 *
 *     one flight per key: Redis → Bloom filter → lease → gate → MySQL, or else a stale copy
 */
export class ReadPath {
  readonly counts = { leaseWaits: 0, fillsRefused: 0 };

  constructor(
    private readonly settings: CacheSettings,
    private readonly layers: Layers,
    private readonly refresher: Refresher,
    private readonly services: CacheServices,
  ) {}

  read(key: string, policy: ReadPolicy, handler?: Handler): Promise<Answer> {
    const { flights } = this.layers;
    const { trust, clock } = this.services;
    const stamp = trust.stamp();
    const fly = (flight: Flight): Promise<Answer> => {
      const read = { key, policy, handler, flight, stamp };
      const leftMs = Math.max(1, Math.round(stamp.at + READ_DEADLINE_MS - clock.now()));
      return withDeadline(this.resolve(read), leftMs, 'The read').catch((error: unknown) =>
        this.degrade(read, error),
      );
    };
    const shared = policy.singleFlight && flights.join(key, stamp.at);
    if (!shared) return flights.start(key, stamp.at, fly);
    // A 4xx is about the request that started the flight, and ours may be a good one.
    return shared.catch((error: unknown) =>
      isClientError(error) ? flights.start(key, stamp.at, fly) : Promise.reject(error),
    );
  }

  private async resolve(read: Read): Promise<Answer> {
    const { dirty, clock } = this.services;
    let step = dirty.has(this.settings.name, read.key) ? LOAD_ALONE : await this.askRedis(read);

    if (step.kind === 'wait') this.counts.leaseWaits++;
    for (let pauseMs = 5; step.kind === 'wait'; pauseMs *= 2) {
      const leftMs = read.stamp.at + LEASE_WAIT_MS - clock.now();
      if (leftMs <= 0) return this.load(read);
      await sleep(Math.min(pauseMs, leftMs));
      step = await this.askRedis(read);
    }
    return step.kind === 'answer' ? step.answer : this.load(read, step.lease);
  }

  /** Trust is checked after each reply, since the server may have changed while we waited. */
  private async askRedis(read: Read): Promise<Step> {
    const { key, policy, stamp } = read;
    const { entries, filter, leases } = this.layers;
    const { trust, clock } = this.services;

    const lookup = await entries.lookUp(key, clock.now());
    if (lookup.kind === 'copy') read.seen = lookup.copy;
    if (lookup.kind === 'unreachable' || !trust.covers(stamp)) return LOAD_ALONE;
    const { epoch } = stamp.term;
    if (lookup.kind === 'copy' && lookup.epoch === epoch) {
      const answer = this.answerFrom(read, lookup.copy);
      if (answer) return { kind: 'answer', answer };
    }

    if (policy.bloomFilter && (await filter?.rulesOut(key, epoch))) {
      return trust.covers(stamp) ? RULED_OUT : LOAD_ALONE;
    }

    const claim = await leases.take(key, lookup.fill, epoch);
    if (claim.kind === 'granted') return { kind: 'load', lease: claim };
    return claim.kind === 'taken' && policy.lease ? { kind: 'wait' } : LOAD_ALONE;
  }

  /** Gives nothing if the copy has expired and readers are to wait for a new one. */
  private answerFrom(read: Read, copy: Copy): Answer | undefined {
    if (this.services.clock.now() < copy.freshUntil) {
      this.keep(read, copy, 'redis');
      return hit(copy, 'redis');
    }
    if (this.settings.strategy === 'mutex') return undefined;
    void this.refresher.refresh(read.key, read.policy, 0);
    return stale(copy, 'expired');
  }

  /** Only the holder of the lease stores in Redis. */
  private async load(read: Read, lease?: Lease): Promise<Answer> {
    const { key, policy, handler, stamp } = read;
    const { origin, leases, local } = this.layers;
    const loading = policy.gate
      ? origin.load(key, 'miss', handler)
      : origin.loadWithoutGate(key, handler);
    const content = await leases.holding(lease, loading);
    read.loaded = { ...content, source: 'origin', stored: false };

    if (content.kind === 'absent' && !policy.cacheAbsent) {
      local.delete(key);
      if (lease) await leases.giveBack(lease, 'remove entry');
      return read.loaded;
    }
    const copy = withLifetime(content, stamp.at, this.settings, policy.jitter);
    const fill = lease && (await leases.fill(lease, copy, this.services.clock.now()));
    if (fill === 'refused') this.counts.fillsRefused++;
    else this.keep(read, copy, 'origin');
    return { ...content, source: 'origin', stored: fill === 'stored' };
  }

  private keep({ key, policy, flight, stamp }: Read, copy: Copy, from: 'redis' | 'origin'): void {
    if (policy.localCache && !flight.detached) this.layers.local.keep(key, copy, stamp, from);
  }

  /** The last known copy, marked, or a 503. An invalidated copy is not known any more. */
  private degrade({ key, flight, seen, loaded }: Read, error: unknown): Answer {
    if (loaded) return loaded;
    if (isClientError(error)) throw error;
    const unavailable = asUnavailable(error);
    const { clock, switches } = this.services;
    const known =
      this.layers.local.lastKnown(key, clock.now()) ?? (flight.detached ? undefined : seen);
    const answer = switches.isOn('serveStale') && stale(known, unavailable.reason);
    if (answer) return answer;
    throw unavailable;
  }
}
