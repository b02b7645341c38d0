import type { Connection, QueryResult } from '../adapter.js';
import type { DialectName } from '../queryable.js';

type Send = (sql: string, parameters?: unknown[]) => Promise<QueryResult<unknown>>;

/** Adds transactions and savepoints to a driver's connection, as TypeORM does for its own. */
export class PoolConnection implements Connection {
  private depth = 0;
  private hasEnded = false;

  constructor(
    readonly dialect: DialectName,
    private readonly client: object,
    private readonly send: Send,
  ) {}

  get manager(): never {
    throw new Error('There is no manager, because Breakwater was given a pool. Use tx.query.');
  }

  get isInTransaction(): boolean {
    return this.depth > 0;
  }

  async query<Row>(sql: string, parameters?: unknown[]): Promise<Row[]> {
    return (await this.execute<Row>(sql, parameters)).rows;
  }

  async execute<Row>(sql: string, parameters?: unknown[]): Promise<QueryResult<Row>> {
    // After `end`, the driver's connection may already be inside another caller's transaction.
    if (this.hasEnded) throw new Error('This transaction is over. Await each of its statements.');
    return (await this.send(sql, parameters)) as QueryResult<Row>;
  }

  async transaction<T>(work: () => Promise<T>): Promise<T> {
    const savepoint = `SAVEPOINT breakwater_${this.depth}`;
    const [begin, commit, rollback] = this.isInTransaction
      ? [savepoint, `RELEASE ${savepoint}`, `ROLLBACK TO ${savepoint}`]
      : ['START TRANSACTION', 'COMMIT', 'ROLLBACK'];
    await this.execute(begin);
    this.depth++;
    try {
      const result = await work();
      await this.execute(commit);
      this.depth--;
      return result;
    } catch (error) {
      // If the rollback fails too, the transaction counts as open, and the connection is not used
      // again.
      await this.execute(rollback).then(
        () => this.depth--,
        () => undefined,
      );
      throw error;
    }
  }

  async driverConnection(): Promise<object> {
    return this.client;
  }

  end(): void {
    this.hasEnded = true;
  }
}
