import type { Connection, Interceptor, QueryResult } from '../adapter.js';
import type { DialectName } from '../queryable.js';
import { TRANSACTION_IS_OVER } from '../savepoints.js';

type Send = (sql: string, parameters?: unknown[]) => Promise<QueryResult<unknown>>;

/** Adds transactions to a driver's connection, as TypeORM does for its own. */
export class PoolConnection implements Connection {
  isInTransaction = false;
  private interceptor: Interceptor | undefined;
  private hasEnded = false;

  constructor(
    readonly dialect: DialectName,
    private readonly client: object,
    private readonly send: Send,
  ) {}

  get manager(): never {
    throw new Error('There is no manager, because Breakwater was given a pool. Use tx.query.');
  }

  async query<Row>(sql: string, parameters?: unknown[]): Promise<Row[]> {
    return (await this.execute<Row>(sql, parameters)).rows;
  }

  async execute<Row>(sql: string, parameters?: unknown[]): Promise<QueryResult<Row>> {
    const send = async (): Promise<QueryResult<Row>> => {
      // After `end`, the driver's connection may already be inside another caller's transaction.
      if (this.hasEnded) throw new Error(TRANSACTION_IS_OVER);
      return (await this.send(sql, parameters)) as QueryResult<Row>;
    };
    return this.interceptor ? this.interceptor.pass(sql, send) : send();
  }

  async transaction<T>(work: () => Promise<T>): Promise<T> {
    // MySQL would commit the open one.
    if (this.isInTransaction) throw new Error('A transaction is open. Nest with tx.transaction.');
    await this.execute('START TRANSACTION');
    this.isInTransaction = true;
    try {
      const result = await work();
      await this.execute('COMMIT');
      this.isInTransaction = false;
      return result;
    } catch (error) {
      // If the rollback fails too, the transaction counts as open, and the connection is not used
      // again.
      await this.execute('ROLLBACK').then(
        () => (this.isInTransaction = false),
        () => undefined,
      );
      throw error;
    }
  }

  intercept(interceptor: Interceptor): void {
    this.interceptor = interceptor;
  }

  get driver(): object | undefined {
    return this.hasEnded ? undefined : this.client;
  }

  end(): void {
    this.hasEnded = true;
  }
}
