import { AsyncResource } from 'node:async_hooks';
import type { EventEmitter } from 'node:events';
import type { Adapter, Borrowed, Executor, Observer, QueryResult } from '../adapter.js';
import type { DialectName } from '../queryable.js';
import { PoolConnection } from './pool-connection.js';

/** How one driver's pool is used. `Client` is its connection. */
export interface PoolDriver<Client extends { release(): void }> {
  readonly dialect: DialectName;
  /** The pool emits `acquire` with each connection that it is about to lend. */
  readonly pool: EventEmitter;
  readonly size: number;
  /** The pool's method that lends a connection, to a callback if it is given one. */
  readonly lendsBy: string;
  connect(): Promise<Client>;
  execute<Row>(client: Client, sql: string, parameters?: unknown[]): Promise<QueryResult<Row>>;
  /**
   * Calls `onSend` for each statement. `onSend` returns a function, which is called when the
   * statement has ended and before its sender gets the result.
   */
  listen(client: Client, onSend: (sql: string) => () => void): void;
}

/** A driver's own pool, which the host may share with any ORM. */
export class PoolAdapter<Client extends { release(): void }> implements Adapter {
  readonly dialect: DialectName;
  readonly poolSize: number;
  private observer: Observer | undefined;
  /** These connections report their statements themselves, so `overhear` skips them. */
  private readonly borrowedByUs = new WeakSet<Client>();

  constructor(private readonly driver: PoolDriver<Client>) {
    this.dialect = driver.dialect;
    this.poolSize = driver.size;
  }

  async borrow(): Promise<Borrowed> {
    const { driver } = this;
    const client = await driver.connect();
    this.borrowedByUs.add(client);
    const connection: PoolConnection = new PoolConnection(
      this.dialect,
      client,
      async (sql, parameters) => {
        await this.observer?.before(sql, connection);
        try {
          return await driver.execute(client, sql, parameters);
        } finally {
          await this.observer?.after(sql, connection);
        }
      },
    );
    return {
      connection,
      driver: { connection: client, pool: driver.pool },
      get isInTransaction() {
        return connection.isInTransaction;
      },
      release: () => {
        connection.end();
        this.borrowedByUs.delete(client);
        client.release();
      },
    };
  }

  observe(observer: Observer): () => void {
    const heard = new WeakSet<Client>();
    const listen = (client: Client): void => {
      if (!heard.has(client)) this.overhear(client);
      heard.add(client);
    };
    this.observer = observer;
    keepBorrowersContext(this.driver);
    this.driver.pool.on('acquire', listen);
    return () => {
      this.observer = undefined;
      this.driver.pool.off('acquire', listen);
    };
  }

  /**
   * Listens to the statements that the host sends on this connection. We never delay one of them: a
   * driver keeps statements in order, and the host may rely on that. So the observer hears of a
   * statement only after it has ended. The rows that the observer adds are committed separately, on
   * another connection.
   */
  private overhear(client: Client): void {
    const apart: Executor = {
      isOverheard: true,
      execute: (sql, parameters) => this.executeApart(sql, parameters),
    };
    const report = (sql: string): void => {
      this.observer?.before(sql, apart)?.catch(ignore);
      this.observer?.after(sql, apart)?.catch(ignore);
    };
    this.driver.listen(client, (sql) =>
      this.observer && !this.borrowedByUs.has(client)
        ? AsyncResource.bind(() => report(sql))
        : ignore,
    );
  }

  private async executeApart<Row>(sql: string, parameters?: unknown[]): Promise<QueryResult<Row>> {
    const borrowed = await this.borrow();
    return borrowed.connection.execute<Row>(sql, parameters).finally(() => borrowed.release());
  }
}

/**
 * When the pool is full, it calls a waiting borrower in the async context of the code that released
 * a connection. The borrower's statement would then seem to belong to another load. This binds each
 * callback to the borrower's own context.
 */
function keepBorrowersContext({ pool, lendsBy }: { pool: object; lendsBy: string }): void {
  const lend = Reflect.get(pool, lendsBy) as (done?: () => void) => unknown;
  Reflect.set(pool, lendsBy, (done?: () => void) =>
    lend.call(pool, done && AsyncResource.bind(done)),
  );
}

function ignore(): void {}
