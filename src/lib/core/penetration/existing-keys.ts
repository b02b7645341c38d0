import type { ChangeFeed } from './change-feed.js';
import type { History } from '../log/history.js';
import type { Stamp } from '../log/stamp.js';
import { changesOf } from '../log/tags.js';
import { digitsOf } from '../../support/digits-of.js';
import { withoutContext } from '../../support/without-context.js';
import type { Gate } from '../avalanche/gate.js';
import type { LoadScope, LoadScopes } from '../../caches/load-scope.js';
import type { KeyIndex } from './filter.options.js';

const KEYS_PER_PAGE = 5000;
const TAGS_PER_STEP = 250;

/** Keys that the log names, and the stamp of a filter that has added them. */
export interface LoggedKeys {
  keys: string[];
  stamp: Stamp;
}

/** Where a Bloom filter learns which keys exist: a scan of the table, and from then on the log. */
export class KeySource {
  /** The highest key in the database. It is 0 if unknown, or if a change feed reports new rows. */
  private highest = 0n;

  constructor(
    readonly cache: string,
    private readonly index: KeyIndex,
    /** False if new rows are logged by their column values, which do not reveal the cache key. */
    private readonly logNamesKeys: boolean,
    private readonly gate: Gate,
    private readonly scopes: LoadScopes,
    private readonly history: History,
    private readonly feed: ChangeFeed,
  ) {}

  /** A scan that begins now sees every key that was logged up to this stamp. */
  get stamp(): Stamp {
    return this.history.stamp;
  }

  async *pages(stopping?: AbortSignal): AsyncIterable<string[]> {
    let after: string | undefined;
    for (;;) {
      stopping?.throwIfAborted();
      const page = await this.pageAfter(after);
      if (page.length === 0) return;
      yield page;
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
      if (!this.logNamesKeys || stamp.position === this.history.stamp.position) return;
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

  /**
   * Runs outside the caller's async context, as a loader does. Otherwise a tenant filter, or the
   * ORM's own cache, could leave keys out. So could whatever keeps a value out of the cache, such as
   * a replica, row-level security or a caught error. The filter would then hide rows that exist.
   */
  private async pageAfter(after: string | undefined): Promise<string[]> {
    const page = async (scope: LoadScope): Promise<[string[], LoadScope]> => [
      await this.index.page(after, KEYS_PER_PAGE),
      scope,
    ];
    const [keys, { privateBecause }] = await this.gate.pass('background', (slot) =>
      withoutContext(() => this.scopes.run(undefined, slot, page)),
    );
    if (privateBecause)
      throw new Error(`the list of keys may lack some, because ${privateBecause}`);
    return keys;
  }
}
