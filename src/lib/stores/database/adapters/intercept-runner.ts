import type { QueryRunner } from 'typeorm';
import type { Interceptor } from '../adapter.js';

/** `transactionDepth` is 1 in a transaction, and one more under each of TypeORM's savepoints. */
type Runner = QueryRunner & { transactionDepth: number };

const interceptors = new WeakMap<QueryRunner, Interceptor>();

/**
 * Sends every statement of this one runner through `interceptor`, in place of an earlier one. Its
 * manager, repositories and query builders all end in `query`.
 */
export function interceptRunner(given: QueryRunner, interceptor: Interceptor): void {
  const isWrapped = interceptors.has(given);
  interceptors.set(given, interceptor);
  if (isWrapped) return;

  const runner = given as Runner;
  const current = (): Interceptor => interceptors.get(runner)!;
  const query = runner.query.bind(runner) as (...statement: unknown[]) => Promise<never>;
  const start = runner.startTransaction.bind(runner);
  const commit = runner.commitTransaction.bind(runner);
  const rollBack = runner.rollbackTransaction.bind(runner);

  runner.query = (sql: unknown, ...rest: unknown[]) =>
    current().pass(typeof sql === 'string' ? sql : '', () => query(sql, ...rest));

  // TypeORM names a savepoint by its depth. If inner work lowered the depth while the statement
  // waited, the rollback would name an older savepoint, and undo writes that had succeeded.
  runner.startTransaction = async (isolation) => {
    if (runner.transactionDepth > 0) await current().awaitTurn();
    return start(isolation);
  };
  // TypeORM chooses between COMMIT and RELEASE SAVEPOINT by its depth. If inner work has raised the
  // depth, the outer work would send RELEASE, and believe that it had committed. So it waits first.
  runner.commitTransaction = async () => {
    if (runner.transactionDepth > 1) await current().awaitTurn();
    return commit();
  };
  runner.rollbackTransaction = async () => {
    if (runner.transactionDepth > 1) await current().awaitTurn(true);
    if (runner.transactionDepth <= 1) return rollBack();
    // TypeORM keeps its depth if the statement is refused, and would then never send ROLLBACK.
    return rollBack().catch((error: unknown) => {
      runner.transactionDepth--;
      throw error;
    });
  };
}
