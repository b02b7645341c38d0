import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import type { EntityManager, EntitySubscriberInterface, QueryRunner } from 'typeorm';
import type { Queryable } from './change-tables.js';
import { Mysql } from './mysql.js';

/** A transaction on the host's DataSource, whoever opened it. */
export interface HostTransaction {
  /** If one of these fails, the transaction does not commit. */
  readonly beforeCommit: (() => Promise<void>)[];
  /** `commit` means that COMMIT was sent, whatever came of it. They must not reject. */
  readonly afterEnd: ((ending: 'commit' | 'rollback') => void | Promise<void>)[];
}

export interface Statement {
  sql: string;
  connection: Queryable;
  transaction: HostTransaction | undefined;
  /** Whether this is the statement that opened the transaction. */
  begins: boolean;
}

type Listener = (statement: Statement) => void | Promise<void>;

const BEGINS = /^\s*(START\s+TRANSACTION|BEGIN(\s+WORK)?\s*;?\s*$)/i;
const COMMITS = /^\s*COMMIT\b/i;
const ROLLS_BACK = /^\s*ROLLBACK(\s+WORK)?\s*;?\s*$/i;

/**
 * Hears every statement that goes through the host's DataSource, raw SQL too. It follows
 * transactions by their SQL, because TypeORM's own events also fire for savepoints.
 */
@Injectable()
export class HostStatements implements OnApplicationShutdown {
  private readonly listeners: Listener[] = [];
  private readonly open = new WeakMap<QueryRunner, HostTransaction>();
  private readonly subscriber: EntitySubscriberInterface = {
    beforeQuery: ({ query, queryRunner }) =>
      COMMITS.test(query) ? inTurn(this.open.get(queryRunner)?.beforeCommit) : undefined,
    afterQuery: ({ query, queryRunner }) => this.ended(query, queryRunner),
  };

  constructor(private readonly mysql: Mysql) {}

  /** The manager of the caller's transaction, where `typeorm-transactional` has put it. */
  get ambientManager(): EntityManager | undefined {
    const { manager } = this.mysql.dataSource;
    return this.transactionOf(manager) && manager;
  }

  transactionOf({ queryRunner }: EntityManager): HostTransaction | undefined {
    return queryRunner && this.open.get(queryRunner);
  }

  /** It is called in the async context of the statement's sender, who waits for it. */
  onStatement(listener: Listener): void {
    this.listeners.push(listener);
  }

  start(): void {
    this.mysql.dataSource.subscribers.push(this.subscriber);
  }

  onApplicationShutdown(): void {
    const { subscribers } = this.mysql.dataSource;
    const index = subscribers.indexOf(this.subscriber);
    if (index >= 0) subscribers.splice(index, 1);
  }

  private ended(sql: string, connection: QueryRunner): Promise<unknown> | undefined {
    const begins = BEGINS.test(sql);
    if (begins) this.open.set(connection, { beforeCommit: [], afterEnd: [] });
    const transaction = this.open.get(connection);
    const commits = COMMITS.test(sql);
    if (transaction && (commits || ROLLS_BACK.test(sql))) {
      this.open.delete(connection);
      const ending = commits ? 'commit' : 'rollback';
      return Promise.all(transaction.afterEnd.flatMap((step) => step(ending) ?? []));
    }
    const statement = { sql, connection, transaction, begins };
    return Promise.all(this.listeners.flatMap((listener) => listener(statement) ?? []));
  }
}

async function inTurn(steps: HostTransaction['beforeCommit'] = []): Promise<void> {
  for (const step of steps) await step();
}
