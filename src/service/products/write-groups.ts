import { ProblemException } from '../http/problem.js';
import { hasCode } from '../../lib/stores/database/errors.js';
import { BreakwaterException, type Transaction, type Transactions } from '../../lib/index.js';
import { Step } from '../../lib/support/tracing/step.js';
import { inTurnFor } from './product-rows.js';

/** What became of one write. A refused write has changed nothing, and the others go on. */
export type Outcome<Result> = { result: Result } | { refusal: ProblemException };

/** Gives one outcome for each write, in order. If it throws, none of them is written. */
export type ApplyAll<Write, Result> = (
  tx: Transaction,
  productId: string,
  writes: Write[],
) => Promise<Outcome<Result>[]>;

interface Group<Write, Result> {
  writes: Write[];
  committed: Promise<Outcome<Result>[]>;
}

/**
 * Lets the writes that wait for one product share a transaction. A row is held until its commit is
 * on disk, so one product takes only a few hundred transactions a second, however little each does.
 *
 *     transaction 1   A ──────── commit
 *     arrivals            B  C  D
 *     transaction 2                     B C D ──────── commit
 *
 * Nobody waits for a group to fill: a write that finds the product free starts at once. Every write
 * is answered only after the commit.
 */
export class WriteGroups<Write, Result> {
  /** For each product, the group whose transaction has not begun yet. */
  private readonly waiting = new Map<string, Group<Write, Result>>();

  constructor(
    private readonly transactions: Transactions,
    private readonly maxSize: number,
    private readonly applyAll: ApplyAll<Write, Result>,
  ) {}

  async run(productId: string, write: Write): Promise<Result> {
    const waiting = this.waiting.get(productId);
    const canJoin = waiting && waiting.writes.length < this.maxSize;
    const { writes, committed } = canJoin ? waiting : this.start(productId);
    const place = writes.push(write) - 1;
    try {
      // The steps inside the transaction are traced in the request that started it.
      const outcomes = await (canJoin ? Step.time('transaction', () => committed) : committed);
      return resultOf(outcomes[place]!);
    } catch (error) {
      // A refusal or an outage is the answer. Any other error may come from someone else's write.
      if (error instanceof BreakwaterException || writes.length === 1) throw error;
      return this.runAlone(productId, write);
    }
  }

  /** Runs a write in a transaction of its own. */
  async runAlone(productId: string, write: Write): Promise<Result> {
    const work = (tx: Transaction): Promise<Outcome<Result>[]> =>
      this.applyAll(tx, productId, [write]);
    return resultOf((await this.transactions.run(work, inTurnFor([productId])))[0]!);
  }

  private start(productId: string): Group<Write, Result> {
    const writes: Write[] = [];
    const close = (): void => {
      if (this.waiting.get(productId)?.writes === writes) this.waiting.delete(productId);
    };
    const work = (tx: Transaction): Promise<Outcome<Result>[]> => {
      close();
      return this.applyAll(tx, productId, writes);
    };
    const committed = this.transactions.run(work, inTurnFor([productId])).finally(close);
    const group = { writes, committed };
    this.waiting.set(productId, group);
    return group;
  }
}

/** A `ProblemException` refuses only this write. Any other error fails the transaction. */
export function refusalFrom(error: unknown): Outcome<never> {
  if (error instanceof ProblemException) return { refusal: error };
  throw error;
}

/**
 * For a statement that may wait for a lock which only one of the writes needs, such as that of a new
 * SKU. Its timeout would count as an outage and fail them all. As a plain error, it has each run alone.
 */
export function blameOneOf(writes: unknown[], cause: unknown): unknown {
  const isOnesWait = writes.length > 1 && hasCode(cause, 'ER_LOCK_WAIT_TIMEOUT');
  return isOnesWait ? new Error('One of the writes waited too long for a lock', { cause }) : cause;
}

export function outcomeOf<Result>(decide: () => Result): Outcome<Result> {
  try {
    return { result: decide() };
  } catch (error) {
    return refusalFrom(error);
  }
}

function resultOf<Result>(outcome: Outcome<Result>): Result {
  if ('refusal' in outcome) throw outcome.refusal;
  return outcome.result;
}
