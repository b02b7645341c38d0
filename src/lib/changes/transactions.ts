import { HttpStatus, Injectable } from '@nestjs/common';
import { type TransactionOptions, TransactionRunner } from '../database/transaction-runner.js';
import { BreakwaterException } from '../support/breakwater.exception.js';
import { Switches } from '../support/defences.js';
import { Caches } from './caches.js';
import { Outbox } from './outbox.js';
import { PendingWrites } from './pending-writes.js';
import { Transaction } from './transaction.js';

/**
 * The write path:
 *
 *     transaction { change the rows; add an outbox row } → COMMIT → invalidate → respond
 *
 * The invalidation makes the write show within milliseconds. The outbox row is what makes it
 * certain: every instance reads it, whatever becomes of this process or of Redis.
 */
@Injectable()
export class Transactions {
  constructor(
    private readonly runner: TransactionRunner,
    private readonly outbox: Outbox,
    private readonly pending: PendingWrites,
    private readonly caches: Caches,
    private readonly switches: Switches,
  ) {}

  /** Runs `work` in a transaction, again after a deadlock, and invalidates what it named. */
  async run<T>(work: (tx: Transaction) => Promise<T>, options?: TransactionOptions): Promise<T> {
    // An attempt that is given up after its outbox row must end its pending write too.
    let endCommit: ReturnType<PendingWrites['beginCommit']> | undefined;
    const commit = await this.runner
      .run(async (session) => {
        endCommit?.('unknown');
        const tx = new Transaction(session, this.caches);
        const value = await work(tx);
        endCommit = this.pending.beginCommit(await this.outbox.add(session.manager, tx.changes));
        return { value, changes: tx.changes };
      }, options)
      .catch((error: unknown) => {
        endCommit?.('unknown');
        throw error;
      });
    endCommit?.(commit.kind);

    if (this.switches.isOn('invalidation')) {
      // A failure here never fails the write.
      await this.caches.invalidate(commit.result.changes).catch(() => undefined);
    }
    if (commit.kind === 'committed') return commit.result.value;
    throw new BreakwaterException(
      HttpStatus.SERVICE_UNAVAILABLE,
      'commit-unknown',
      'The database did not confirm the commit. The write may or may not have been applied.',
      1,
      commit.cause,
    );
  }
}
