import { HttpStatus, Injectable } from '@nestjs/common';
import { ExponentialBackoff, handleWhen, retry } from 'cockatiel';
import { CacheRegistry } from '../cache/cache-registry.js';
import { Admission } from '../mysql/admission.js';
import { hasCode, isUnavailable } from '../mysql/mysql-errors.js';
import { Mysql } from '../mysql/mysql.js';
import { BreakwaterException } from '../support/breakwater.exception.js';
import { Clock } from '../support/clock.js';
import { Switches } from '../support/defences.js';
import { type Change, regroup } from './change.js';
import { DirtyKeys } from './dirty-keys.js';
import { Invalidator } from './invalidator.js';
import { Outbox } from './outbox.js';
import { Timing } from './timing.js';
import { Trust } from './trust.js';
import { Transaction } from './transaction.js';

const TRANSACTION_DEADLINE_MS = 5000;
const LANES = { write: { yieldMs: 0, maxWaitMs: 5000, maxWaiting: 1000 } };

type Work<T> = (tx: Transaction) => Promise<T>;
type Commit<T> =
  | { kind: 'committed'; changes: Change[]; result: T }
  | { kind: 'unknown'; changes: Change[]; cause: unknown };

const retryDeadlocks = retry(
  handleWhen((error) => hasCode(error, 'ER_LOCK_DEADLOCK')),
  { maxAttempts: 5, backoff: new ExponentialBackoff({ initialDelay: 10, maxDelay: 200 }) },
);

/**
 * The write path:
 *
 *     transaction { change the rows; add an outbox row } → COMMIT → invalidate → respond
 *
 * The heartbeat invalidates once more from the outbox, whatever became of this process.
 */
@Injectable()
export class Transactions {
  private readonly admission: Admission<'write'>;

  constructor(
    private readonly mysql: Mysql,
    private readonly caches: CacheRegistry,
    private readonly outbox: Outbox,
    private readonly invalidator: Invalidator,
    private readonly dirty: DirtyKeys,
    private readonly trust: Trust,
    private readonly timing: Timing,
    private readonly switches: Switches,
    clock: Clock,
  ) {
    this.admission = new Admission(LANES, mysql.poolShare, clock);
  }

  /** Runs `work` in a transaction, again after a deadlock, and invalidates what it named. */
  async run<T>(work: Work<T>): Promise<T> {
    const commit = await this.commitInTurn(work);
    const confirmed = await this.afterCommit(commit.changes);

    // Without both confirmations Redis may hold the old value. Past the bound, trust covers that.
    const clear = (): void => this.dirty.clear(commit.changes);
    if (confirmed && commit.kind === 'committed') clear();
    else setTimeout(clear, this.timing.boundMs).unref();

    if (commit.kind === 'committed') return commit.result;
    throw new BreakwaterException(
      HttpStatus.SERVICE_UNAVAILABLE,
      'commit-unknown',
      'The database did not confirm the commit. The write may or may not have been applied.',
      1,
      commit.cause,
    );
  }

  /** Writes wait for a share of the pool, so that they cannot starve reads or the heartbeat. */
  private async commitInTurn<T>(work: Work<T>): Promise<Commit<T>> {
    if ((await this.admission.enter('write')) === 'refused') throw notWritten();
    try {
      return await retryDeadlocks.execute(() => this.commit(work));
    } catch (error) {
      throw isUnavailable(error) ? notWritten(error) : error;
    } finally {
      this.admission.leave();
    }
  }

  private async commit<T>(work: Work<T>): Promise<Commit<T>> {
    let committing: Change[] | undefined;
    try {
      return await this.mysql.withConnection(TRANSACTION_DEADLINE_MS, (runner) =>
        runner.manager.transaction(async (manager): Promise<Commit<T>> => {
          const tx = new Transaction(manager, this.caches);
          const result = await work(tx);
          const changes = regroup(tx.changes);
          await this.outbox.add(manager, changes);
          this.dirty.mark(changes);
          committing = changes;
          return { kind: 'committed', changes, result };
        }),
      );
    } catch (cause) {
      if (committing) return { kind: 'unknown', changes: committing, cause };
      throw cause;
    }
  }

  /** A failure here never fails the write: the outbox row is its retry. */
  private async afterCommit(changes: Change[]): Promise<boolean> {
    if (!this.switches.isOn('invalidation')) return true;
    const stamp = this.trust.stamp();
    return this.invalidator.apply(changes).then(
      // The word of a Redis that we do not trust may be that of a replaced primary.
      () => this.trust.covers(stamp),
      () => false,
    );
  }
}

function notWritten(cause?: unknown): BreakwaterException {
  return new BreakwaterException(
    HttpStatus.SERVICE_UNAVAILABLE,
    'database-unavailable',
    'The database is busy or unreachable. Nothing was written.',
    1,
    cause,
  );
}
