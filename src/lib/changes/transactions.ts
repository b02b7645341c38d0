import { HttpStatus, Injectable } from '@nestjs/common';
import { TransactionRunner } from '../database/transaction-runner.js';
import { BreakwaterException } from '../support/breakwater.exception.js';
import { Switches } from '../support/defences.js';
import { Caches } from './caches.js';
import { type Change, regroup } from './change.js';
import { DirtyKeys } from './dirty-keys.js';
import { Outbox } from './outbox.js';
import { Timing } from './timing.js';
import { Trust } from './trust.js';
import { Transaction } from './transaction.js';

/**
 * The write path:
 *
 *     transaction { change the rows; add an outbox row } → COMMIT → invalidate → respond
 *
 * The heartbeat invalidates once more from the outbox, whatever became of this process.
 */
@Injectable()
export class Transactions {
  constructor(
    private readonly runner: TransactionRunner,
    private readonly caches: Caches,
    private readonly outbox: Outbox,
    private readonly dirty: DirtyKeys,
    private readonly trust: Trust,
    private readonly timing: Timing,
    private readonly switches: Switches,
  ) {}

  /** Runs `work` in a transaction, again after a deadlock, and invalidates what it named. */
  async run<T>(work: (tx: Transaction) => Promise<T>): Promise<T> {
    const commit = await this.runner.run(async (session) => {
      const tx = new Transaction(session, this.caches);
      const value = await work(tx);
      const changes = regroup(tx.changes);
      await this.outbox.add(session.manager, changes);
      this.dirty.mark(changes);
      return { value, changes };
    });
    const confirmed = await this.afterCommit(commit.result.changes);

    // Without both confirmations Redis may hold the old value. Past the bound, trust covers that.
    const clear = (): void => this.dirty.clear(commit.result.changes);
    if (confirmed && commit.kind === 'committed') clear();
    else setTimeout(clear, this.timing.boundMs).unref();

    if (commit.kind === 'committed') return commit.result.value;
    throw new BreakwaterException(
      HttpStatus.SERVICE_UNAVAILABLE,
      'commit-unknown',
      'The database did not confirm the commit. The write may or may not have been applied.',
      1,
      commit.cause,
    );
  }

  /** A failure here never fails the write: the outbox row is its retry. */
  private async afterCommit(changes: Change[]): Promise<boolean> {
    if (!this.switches.isOn('invalidation')) return true;
    const stamp = this.trust.stamp();
    return this.caches.invalidate(changes).then(
      // The word of a Redis that we do not trust may be that of a replaced primary.
      () => this.trust.covers(stamp),
      () => false,
    );
  }
}
