import { HttpStatus, Injectable } from '@nestjs/common';
import type { Connection } from '../stores/database/adapter.js';
import {
  type TransactionOptions,
  TransactionRunner,
} from '../stores/database/transaction-runner.js';
import { BreakwaterException } from '../support/breakwater.exception.js';
import { Switches } from '../support/defences.js';
import { Step } from '../support/tracing/step.js';
import { Bus, type Invalidation } from './copies/bus.js';
import { Outbox } from './log/outbox.js';
import { type EndCommit, PendingWrites } from './log/pending-writes.js';
import { type Change, regroup, tagsOf } from './log/tags.js';

/** Small enough that no step keeps Redis, or our event loop, busy for long. */
const KEYS_PER_STEP = 250;

/** What a transaction says that it has changed. */
export interface Written {
  changes: Change[];
  /** The tags of the rows that it changed in watched tables. */
  rowTags: Iterable<string>;
}

/** What a write needs of a cache. */
export interface WrittenCache {
  /** Drops the keys from this process's memory. */
  forget(keys: string[]): void;
  /** Its entries in Redis, and those of its routes. */
  readonly allEntries: { name: string; delete(keys: string[]): Promise<void> }[];
  readonly filter: { add(keys: string[]): Promise<void> } | undefined;
}

/** The app's caches. An instance may lack one that another has, as during a deploy. */
export abstract class Caches {
  abstract find(name: string): WrittenCache | undefined;
}

/**
 * The write path:
 *
 *     1 transaction            change the rows
 *     2 outbox                 add a row that names what changed          log/outbox.ts
 *     3 commit                 the rows and the outbox row, or neither
 *     4 delete                 from memory and Redis; then respond
 *     5 delayed second delete  when the outbox row has moved to the log   log/mover.ts
 *
 * The two deletes make a write visible within milliseconds, but either may be lost. The guarantee
 * comes from step 2: every instance reads the outbox and the log (`log/heartbeat.ts`), even if this
 * process crashes right after its commit, or Redis is down. A trigger does step 2 for a write that
 * does not come through here.
 */
@Injectable()
export class WritePath {
  constructor(
    private readonly runner: TransactionRunner,
    private readonly outbox: Outbox,
    private readonly pending: PendingWrites,
    private readonly caches: Caches,
    private readonly bus: Bus,
    private readonly switches: Switches,
  ) {
    bus.onChange((change) => this.deleteForOtherInstance(change));
  }

  /** Runs `work` in a transaction, and again after a deadlock. */
  async write<Result extends Written>(
    work: (connection: Connection) => Promise<Result>,
    options?: TransactionOptions,
  ): Promise<Result> {
    let endCommit: EndCommit | undefined;
    const attempt = async (connection: Connection): Promise<Result> => {
      // An earlier attempt may have failed after it added its outbox row.
      endCommit?.('unknown');
      // 1. Transaction.
      const written = await work(connection);
      // 2. Outbox.
      const row = await this.outbox.add(connection, tagsOfWrite(written));
      // This instance's own reads must show the write before any heartbeat has seen it.
      endCommit = this.pending.beginCommit(row);
      return written;
    };

    // 3. Commit. The runner sends it when the attempt has ended.
    const commit = await this.runner.run(attempt, options).catch((error: unknown) => {
      endCommit?.('unknown');
      throw error;
    });
    endCommit?.(commit.kind);

    // 4. Delete. It also follows a commit that was not confirmed, since that may have worked.
    await this.firstDelete(commit.result.changes);
    if (commit.kind === 'committed') return commit.result;
    throw new BreakwaterException(
      HttpStatus.SERVICE_UNAVAILABLE,
      'commit-unknown',
      'The database did not confirm the commit. The write may or may not have been applied.',
      1,
      commit.cause,
    );
  }

  /** A failure here never fails the write. */
  async firstDelete(changes: Change[]): Promise<void> {
    if (!this.switches.isOn('invalidation')) return;
    await Step.time('invalidate', () => this.deleteCopies(changes)).catch(() => undefined);
  }

  /**
   * 5. The second half of the *delayed double delete*. The mover calls it half a second after the
   * commit, in whichever instance moved the outbox row, so it needs no timer that a crash would
   * lose. It removes what the first delete missed. Nobody waits for it, since Redis may be slow.
   */
  delayedSecondDelete(changes: Change[]): void {
    this.deleteCopies(changes).catch(() => undefined);
  }

  /**
   * Deletes the keys from Redis and from every instance's memory. It is safe to repeat, and our own
   * copies are gone even if it rejects. It misses the entries of tenants, and keys that differ
   * only in spelling, such as `Ann` and `ann`. Those fail the check.
   */
  async deleteCopies(changes: Change[]): Promise<void> {
    for (const change of changes) this.deleteFromMemory(change);
    for (const change of regroup(changes, KEYS_PER_STEP)) {
      await this.deleteFromRedis(change);
      // Publish after the delete. An instance told earlier could copy the old entry from Redis.
      await this.bus.publish({ ...change, deleted: this.entryNames(change) });
    }
  }

  /** Another app, or another deploy, cannot name this build's entries. So we delete them for it. */
  private deleteForOtherInstance(change: Invalidation): void {
    this.deleteFromMemory(change);
    const { deleted } = change;
    if (!deleted || this.entryNames(change).every((name) => deleted.includes(name))) return;
    // A read may copy the old entry until it is gone, so delete from memory again afterwards.
    this.deleteFromRedis(change).then(
      () => this.deleteFromMemory(change),
      () => undefined,
    );
  }

  private deleteFromMemory({ cache, keys }: Change): void {
    this.caches.find(cache)?.forget(keys);
  }

  /** Deletes the leases as well, which stops a load in flight from storing the old value. */
  private async deleteFromRedis({ cache: name, keys }: Change): Promise<void> {
    const cache = this.caches.find(name);
    if (!cache) return;
    await Promise.all([
      // A key may be new. A full Redis refuses to add it to the filter, but still deletes.
      cache.filter?.add(keys).catch(() => undefined),
      ...cache.allEntries.map((entries) => entries.delete(keys)),
    ]);
  }

  private entryNames({ cache }: Change): string[] {
    return this.caches.find(cache)?.allEntries.map(({ name }) => name) ?? [];
  }
}

export function tagsOfWrite({ changes, rowTags }: Written): string[] {
  return [...tagsOf(changes), ...rowTags];
}
