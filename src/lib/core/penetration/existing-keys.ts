import { Injectable } from '@nestjs/common';
import { digitsOf } from '../../support/key-text.js';
import type { Gate, Slot } from '../avalanche/gate.js';
import type { History } from '../log/history.js';
import type { Stamp } from '../log/stamp.js';
import { changesOf } from '../log/tags.js';
import type { Shared } from '../shared.js';

const KEYS_PER_PAGE = 5000;
const TAGS_PER_STEP = 250;

/** How a cache lists the keys that exist. */
export interface KeyIndex<Key = unknown> {
  /** The next keys, in any fixed order. The query has this slot at the gate. */
  page: (after: Key | undefined, limit: number, slot?: Slot) => Promise<Key[]>;
  /** For whole numbers that only grow: the highest one. */
  highest?: () => Promise<number | bigint | string | null | undefined>;
  textOf: (key: Key) => string;
  /** False if new rows are logged by their column values, which do not reveal the cache key. */
  areLogged: boolean;
}

export type FeedState = 'none' | 'current' | 'behind';

/** Whether something, such as the binlog, tells a cache of rows that plain SQL changed. */
@Injectable()
export class ChangeFeed {
  private readonly feeds = new Map<string, () => FeedState>();

  attach(cache: string, state: () => FeedState): void {
    this.feeds.set(cache, state);
  }

  stateOf(cache: string): FeedState {
    return this.feeds.get(cache)?.() ?? 'none';
  }
}

/** Keys that the log names, and the stamp of a filter that has added them. */
export interface LoggedKeys {
  keys: string[];
  stamp: Stamp;
}

/** Where a Bloom filter learns which keys exist: a scan of the table, and from then on the log. */
export class ExistingKeys {
  /** The highest key in the database. It is 0 if unknown, or if a change feed reports new rows. */
  private highest = 0n;
  private readonly gate: Gate;
  private readonly history: History;

  constructor(
    readonly cache: string,
    private readonly index: KeyIndex,
    private readonly feed: ChangeFeed,
    { gate, history }: Shared,
  ) {
    this.gate = gate;
    this.history = history;
  }

  /** A scan that begins now sees every key that was logged up to this stamp. */
  get stamp(): Stamp {
    return this.history.stamp;
  }

  async *pages(stopping?: AbortSignal): AsyncIterable<string[]> {
    let after: unknown;
    for (;;) {
      stopping?.throwIfAborted();
      const page: unknown[] = await this.gate.pass('background', (slot) =>
        this.index.page(after, KEYS_PER_PAGE, slot),
      );
      if (page.length === 0) return;
      yield page.map(this.index.textOf);
      after = page.at(-1);
    }
  }

  /** False if keys may have been created after the stamp that the log does not name. */
  namesAllKeysAfter(stamp: Stamp): boolean {
    return this.history.knows(stamp) && !this.history.changedAfter(stamp.position, this.cache);
  }

  /**
   * The keys that were logged after the stamp, a few rows at a time. Where the log does not name
   * them, the filter keeps the stamp of its build, and the check finds the rows that came later.
   */
  *loggedAfter(stamp: Stamp): Iterable<LoggedKeys> {
    for (;;) {
      if (!this.namesAllKeysAfter(stamp)) throw new Error('the log does not name every new key');
      if (!this.index.areLogged || stamp.position === this.history.stamp.position) return;
      const next = this.history.after(stamp, TAGS_PER_STEP);
      const keys = changesOf(next.tags).find(({ cache }) => cache === this.cache)?.keys ?? [];
      stamp = next.stamp;
      yield { keys, stamp };
    }
  }

  /** Whether plain SQL may have inserted the key unseen, after a scan that ended at `last`. */
  mayBeUnrecorded(key: string, last: string): boolean {
    const feed = this.feed.stateOf(this.cache);
    if (feed !== 'none') return feed === 'behind';
    if (this.highest === 0n) return false;
    // The keys are numbers, and the database may read a number out of any text, such as `7.0`.
    if (digitsOf(key) === undefined) return true;
    return BigInt(key) > BigInt(last) && BigInt(key) <= this.highest;
  }

  /**
   * Estimates how many rows come after `last`. It assumes that their ids are spaced like those of
   * the `count` rows before it.
   */
  countPast(last: string, count: number): bigint {
    if (this.highest === 0n) return 0n;
    const scanned = BigInt(last);
    return scanned > 0n ? ((this.highest - scanned) * BigInt(count)) / scanned : this.highest;
  }

  async readHighest(): Promise<void> {
    const isNeeded = this.index.highest && this.feed.stateOf(this.cache) === 'none';
    const highest = isNeeded && (await this.gate.pass('background', () => this.index.highest!()));
    this.highest = BigInt(highest || 0);
  }
}
