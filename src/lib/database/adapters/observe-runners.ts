import type { DataSource, QueryRunner } from 'typeorm';

/** Like `Observer`, for TypeORM's own connections. */
export interface RunnerObserver {
  before(sql: string, runner: QueryRunner): Promise<unknown> | undefined;
  after(sql: string, runner: QueryRunner): Promise<unknown> | undefined;
}

type Runner = QueryRunner & { driver: object };
/** TypeORM's types allow only a string, but it also passes a driver's query object through. */
type Statement = string | { sql?: string; text?: string };
type RunnerPrototype = {
  query: (this: Runner, statement: Statement, ...rest: unknown[]) => Promise<unknown>;
};

const observersByDriver = new WeakMap<object, Set<RunnerObserver>>();
const wrapped = new WeakSet<RunnerPrototype>();

/**
 * Calls the observer before and after every statement of a DataSource, and waits for it. Returns a
 * function that stops the calls.
 *
 * TypeORM's subscribers cannot do this in version 0.3. Early releases send a COMMIT without waiting
 * for `beforeQuery`. On MySQL, all of them call `afterQuery` in the async context of the socket,
 * and answer the sender without waiting for it.
 */
export function observeRunners(dataSource: DataSource, observer: RunnerObserver): () => void {
  // We wrap the prototype, because the host may hold runners that it created before this call. A
  // runner takes no connection until it is used, so this one needs no release.
  wrapOnce(Object.getPrototypeOf(dataSource.createQueryRunner()));
  const observers = observersByDriver.get(dataSource.driver) ?? new Set();
  observersByDriver.set(dataSource.driver, observers.add(observer));
  return () => void observers.delete(observer);
}

function wrapOnce(prototype: RunnerPrototype): void {
  if (wrapped.has(prototype)) return;
  wrapped.add(prototype);
  const { query } = prototype;
  prototype.query = function (statement, ...rest) {
    const sql = typeof statement === 'string' ? statement : (statement.text ?? statement.sql ?? '');
    const send = (): Promise<unknown> => query.call(this, statement, ...rest);
    const observers = observersByDriver.get(this.driver);
    return observers?.size && !this.isReleased ? observed([...observers], this, sql, send) : send();
  };
}

async function observed(
  observers: RunnerObserver[],
  runner: QueryRunner,
  sql: string,
  send: () => Promise<unknown>,
): Promise<unknown> {
  // Connect first. If that fails, the statement is never sent, and observers must not hear of it.
  await runner.connect();
  for (const observer of observers) await observer.before(sql, runner);
  try {
    return await send();
  } finally {
    await Promise.all(observers.flatMap((observer) => observer.after(sql, runner) ?? []));
  }
}
