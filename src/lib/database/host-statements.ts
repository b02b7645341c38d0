import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import type { Connection, Executor } from './adapter.js';
import { connectionOf } from './adapters/data-source.adapter.js';
import { boundaryOf } from './boundaries.js';
import { Database } from './database.js';

/** A transaction on the host's pool, whoever opened it. */
export interface HostTransaction {
  /**
   * If one of these callbacks fails, the transaction does not commit, provided that the adapter can
   * prevent the commit.
   */
  readonly beforeCommit: (() => Promise<void>)[];
  /**
   * Callbacks for the end of the transaction, which must not reject. `commit` means that COMMIT was
   * sent, whether or not it succeeded.
   */
  readonly afterEnd: ((ending: 'commit' | 'rollback') => void | Promise<void>)[];
}

export interface Statement {
  sql: string;
  connection: Executor;
  transaction: HostTransaction | undefined;
  /** Whether this is the statement that opened the transaction. */
  begins: boolean;
}

type Listener = (statement: Statement) => void | Promise<void>;

/**
 * Observes every statement that goes through the host's DataSource or pool, including raw SQL. It
 * recognises transactions by their SQL, because TypeORM's own events also fire for savepoints.
 */
@Injectable()
export class HostStatements implements OnApplicationShutdown {
  private readonly listeners: Listener[] = [];
  private readonly open = new WeakMap<Executor, HostTransaction>();
  private stop: (() => void) | undefined;

  constructor(private readonly database: Database) {}

  /**
   * The manager of the caller's transaction, if `typeorm-transactional` has put one on the
   * DataSource.
   */
  get ambientManager(): EntityManager | undefined {
    const manager = this.database.adapter.dataSource?.manager;
    return manager && this.transactionOn(this.connectionOf(manager)) && manager;
  }

  /** Returns undefined for a manager that takes a new connection for each statement. */
  connectionOf({ queryRunner }: EntityManager): Connection | undefined {
    return queryRunner && connectionOf(queryRunner, this.database.dialect);
  }

  transactionOn(connection: Executor | undefined): HostTransaction | undefined {
    return connection && this.open.get(connection);
  }

  /** The listener is called in the async context of the code that sent the statement. */
  onStatement(listener: Listener): void {
    this.listeners.push(listener);
  }

  start(): void {
    this.stop = this.database.adapter.observe({
      before: (sql, connection) =>
        boundaryOf(sql) === 'commit' ? inTurn(this.open.get(connection)?.beforeCommit) : undefined,
      after: (sql, connection) => this.ended(sql, connection),
    });
  }

  onApplicationShutdown(): void {
    this.stop?.();
  }

  private ended(sql: string, connection: Executor): Promise<unknown> | undefined {
    const boundary = boundaryOf(sql);
    const begins = boundary === 'begin';
    if (begins) this.open.set(connection, { beforeCommit: [], afterEnd: [] });
    const transaction = this.open.get(connection);
    if (transaction && boundary && !begins) {
      this.open.delete(connection);
      return Promise.all(transaction.afterEnd.flatMap((step) => step(boundary) ?? []));
    }
    const statement = { sql, connection, transaction, begins };
    return Promise.all(this.listeners.flatMap((listener) => listener(statement) ?? []));
  }
}

async function inTurn(steps: HostTransaction['beforeCommit'] = []): Promise<void> {
  for (const step of steps) await step();
}
