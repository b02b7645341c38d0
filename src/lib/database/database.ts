import type { Type } from '@nestjs/common';
import type { DataSource, QueryRunner } from 'typeorm';
import { Clock } from '../support/clock.js';
import type { Adapter } from './adapter.js';
import { adapterOf } from './adapters/adapter-of.js';
import { type Dialect, REFUSAL_MS } from './dialect.js';
import { DIALECTS } from './dialects.js';
import { hasCode } from './errors.js';
import { Loan, type Work } from './loan.js';
import { PoolMonitor } from './pool-monitor.js';
import type { DatabaseSource, DialectName, Queryable } from './queryable.js';
import type { StatementGuard } from './statement-guard.js';

/** The server stops a read after this long, unless the read sets its own limit. */
const READ_LIMIT_MS = 1000;
export const STATEMENT_DEADLINE_MS = READ_LIMIT_MS + REFUSAL_MS;
/** One connection each for reads, writes and the heartbeat. */
const LEAST_POOL_SIZE = 3;

const FIRST_MIGRATION = {
  mysql: 'CreateBreakwaterTables1766620800000',
  postgres: 'CreateBreakwaterPostgresTables1798500000000',
};

/** The host's DataSource or pool, with the deadlines that the drivers lack. */
export class Database {
  /**
   * The most connections that reads may hold. Writes may hold the same number again. The rest of
   * the pool is left for the heartbeat.
   */
  readonly poolShare: number;
  readonly adapter: Adapter;
  readonly server: Dialect;
  private readonly monitor: PoolMonitor;

  constructor(readonly source: DatabaseSource) {
    this.adapter = adapterOf(source);
    const { poolSize, dialect } = this.adapter;
    if (poolSize < LEAST_POOL_SIZE) {
      throw new Error(
        `A pool of ${poolSize} cannot keep reads, writes and the heartbeat apart. Set poolSize to ` +
          `${LEAST_POOL_SIZE} or more. mysql2 calls it connectionLimit, and pg calls it max.`,
      );
    }
    this.poolShare = Math.floor(poolSize * 0.4);
    this.server = DIALECTS[dialect];
    this.monitor = new PoolMonitor(this.server, new Clock());
  }

  get dialect(): DialectName {
    return this.adapter.dialect;
  }

  get dataSource(): DataSource {
    const { dataSource } = this.adapter;
    if (dataSource) return dataSource;
    throw new Error('There is no DataSource, because Breakwater was given a pool.');
  }

  /** Whether the server refuses writes, as the old primary does during a switchover. */
  get isReadOnly(): boolean {
    return this.monitor.isReadOnly;
  }

  /** The host's entities that are classes, as opposed to schemas. */
  get entityClasses(): Type<object>[] {
    return (this.adapter.dataSource?.entityMetadatas ?? []).flatMap(({ target }) =>
      typeof target === 'function' ? (target as Type<object>) : [],
    );
  }

  /** For code that takes a `Queryable`, and only reads. */
  get reader(): Queryable {
    return { dialect: this.dialect, query: (sql, parameters) => this.read(sql, parameters) };
  }

  /**
   * Runs a SELECT under a time limit that the server enforces. Closing the connection would not
   * stop the query.
   */
  read<Row>(select: string, parameters: unknown[] = [], limitMs = READ_LIMIT_MS): Promise<Row[]> {
    return this.loan(limitMs + REFUSAL_MS).toRead(select, parameters, limitMs);
  }

  /** Runs one statement that commits by itself, and tells how many rows it matched. */
  async write(statement: string, parameters: unknown[] = []): Promise<number> {
    const { affected } = await this.lend(STATEMENT_DEADLINE_MS, (connection) =>
      connection.execute(statement, parameters),
    );
    return affected;
  }

  /**
   * Lends a connection to `work` for at most `ms`. On that connection, the server ends any long
   * wait for a lock.
   */
  lend<T>(ms: number, work: Work<T>): Promise<T> {
    return this.loan(ms).toWrite(work);
  }

  /** Like `lend`, but it gives TypeORM's QueryRunner. */
  withConnection<T>(
    ms: number,
    work: (runner: QueryRunner, guard: StatementGuard) => Promise<T>,
  ): Promise<T> {
    return this.lend(ms, ({ manager }, guard) => work(manager.queryRunner!, guard));
  }

  async requireTables(): Promise<void> {
    const { dataSource } = this.adapter;
    if (dataSource && !dataSource.isInitialized) {
      throw new Error(
        'The DataSource is not connected. Await its initialize() before the app starts.',
      );
    }
    const { tables } = this.server.sql;
    const fix = dataSource
      ? `Add ${FIRST_MIGRATION[this.dialect]} to your DataSource's migrations and run them.`
      : 'Run `npx breakwater tables`, or call createBreakwaterTables(pool) in a migration.';
    // Only a missing table stops the boot. The heartbeat reports any other failure, and retries.
    await this.read(`SELECT 1 FROM ${tables} LIMIT 0`).catch((cause: unknown) => {
      if (!hasCode(cause, 'ER_NO_SUCH_TABLE') && !hasCode(cause, '42P01')) return;
      throw new Error(`A table of Breakwater's is missing (${tables}). ${fix}`, { cause });
    });
  }

  private loan(ms: number): Loan {
    return new Loan(this.adapter, this.monitor, ms);
  }
}
