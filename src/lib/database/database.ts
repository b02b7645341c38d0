import type { Type } from '@nestjs/common';
import type { DataSource, QueryRunner } from 'typeorm';
import { Clock } from '../support/clock.js';
import { withDeadline } from '../support/deadline.js';
import type { Adapter, Borrowed } from './adapter.js';
import { adapterOf } from './adapters/adapter-of.js';
import { type Dialect, REFUSAL_MS } from './dialect.js';
import { DIALECTS } from './dialects.js';
import { hasCode } from './errors.js';
import { type Held, Loan, type Work } from './loan.js';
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

export interface DatabaseRead {
  source: DatabaseSource;
  select: string;
  parameters: unknown[];
  rows: Promise<unknown>;
}

/**
 * Told of each `Database.read`, in its caller's async context. It is not heard at the driver, where
 * our time limits are wrapped around it.
 */
export const readListeners = new Set<(read: DatabaseRead) => void>();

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
  private lastHeld: Held | undefined;

  /** `close` is given for a pool that Breakwater has opened. The app closes its own. */
  constructor(
    readonly source: DatabaseSource,
    private readonly close?: () => Promise<void>,
  ) {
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
    throw new Error('There is no DataSource, because Breakwater was given a pool or a URL.');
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

  /** For Breakwater's own reads. They never count as part of a load. */
  get reader(): Queryable {
    const query: Queryable['query'] = (select, parameters = []) =>
      this.loan(STATEMENT_DEADLINE_MS).toRead(select, parameters, READ_LIMIT_MS);
    return { dialect: this.dialect, query };
  }

  /** The driver's own objects for the connection that was borrowed last. */
  get lastUsed(): Borrowed['driver'] | undefined {
    return this.lastHeld?.borrowed.driver;
  }

  /** Whether a connection of a driver belongs to this pool. */
  owns(connection: object): boolean {
    return this.lastHeld?.session.shares(connection) ?? false;
  }

  /**
   * Runs a SELECT under a time limit that the server enforces. Closing the connection would not
   * stop the query.
   */
  read<Row>(select: string, parameters: unknown[] = [], limitMs = READ_LIMIT_MS): Promise<Row[]> {
    const rows = this.loan(limitMs + REFUSAL_MS).toRead<Row>(select, parameters, limitMs);
    for (const listen of readListeners) listen({ source: this.source, select, parameters, rows });
    return rows;
  }

  /** Runs one statement of Breakwater's own that commits by itself, and tells how many rows it matched. */
  async write(statement: string, parameters: unknown[] = []): Promise<number> {
    const { affected } = await this.lendUnheard(STATEMENT_DEADLINE_MS, (connection) =>
      connection.execute(statement, parameters),
    );
    return affected;
  }

  /**
   * Lends a connection to `work` for at most `ms`. On that connection, the server ends any long
   * wait for a lock.
   */
  lend<T>(ms: number, work: Work<T>): Promise<T> {
    return this.loan(ms).toWrite(work, 'app');
  }

  /** Like `lend`, for work on Breakwater's own tables. */
  lendUnheard<T>(ms: number, work: Work<T>): Promise<T> {
    return this.loan(ms).toWrite(work, 'ours');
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

  async onApplicationShutdown(): Promise<void> {
    // A frozen server would never confirm that the connections are closed.
    if (this.close)
      await withDeadline(this.close(), READ_LIMIT_MS, 'Closing').catch(() => undefined);
  }

  private loan(ms: number): Loan {
    return new Loan(this.adapter, this.monitor, ms, (held) => (this.lastHeld = held));
  }
}
