import type { Type } from '@nestjs/common';
import type { DataSource } from 'typeorm';
import { Clock } from '../support/clock.js';
import { checkDataSource, poolSizeOf } from './host-data-source.js';
import { Loan, type Work } from './loan.js';
import { hasCode } from './mysql-errors.js';
import { PoolMonitor } from './pool-monitor.js';

/** The server stops a read after this long, unless the read sets its own limit. */
const READ_LIMIT_MS = 1000;
/** If even the server's refusal has not arrived this long after the limit, the connection is dead. */
const REFUSAL_MS = 250;
export const STATEMENT_DEADLINE_MS = READ_LIMIT_MS + REFUSAL_MS;

/** The host's DataSource, with the deadlines that TypeORM and mysql2 lack. */
export class Mysql {
  /** Reads may hold this many connections, and so may writes. The rest serve the heartbeat. */
  readonly poolShare: number;
  private readonly monitor = new PoolMonitor(new Clock());

  constructor(readonly dataSource: DataSource) {
    checkDataSource(dataSource);
    this.poolShare = Math.floor(poolSizeOf(dataSource) * 0.4);
  }

  /** Whether the server refuses writes, as the old primary does during a switchover. */
  get isReadOnly(): boolean {
    return this.monitor.isReadOnly;
  }

  /** Those of the host's entities that are classes. */
  get entityClasses(): Type<object>[] {
    return this.dataSource.entityMetadatas.flatMap(({ target }) =>
      typeof target === 'function' ? (target as Type<object>) : [],
    );
  }

  /** Runs a SELECT under a time limit that the server enforces: a client cannot cancel a query. */
  read<Row>(select: string, parameters: unknown[] = [], limitMs = READ_LIMIT_MS): Promise<Row[]> {
    // MariaDB runs the first comment and skips the second; MySQL does the opposite.
    const limited = select.replace(
      /^\s*SELECT/i,
      `/*M! SET STATEMENT max_statement_time=${limitMs / 1000} FOR */ ` +
        `SELECT /*+ MAX_EXECUTION_TIME(${Math.ceil(limitMs)}) */`,
    );
    return this.loan(limitMs + REFUSAL_MS).toRead((runner) => runner.query(limited, parameters));
  }

  /** Runs one statement that commits by itself, and tells how many rows it matched. */
  async write(statement: string, parameters: unknown[] = []): Promise<number> {
    const { affected = 0 } = await this.withConnection(STATEMENT_DEADLINE_MS, (runner) =>
      runner.query(statement, parameters, true),
    );
    return affected;
  }

  /** Lends a connection for `ms`, on which the server ends any long wait for a lock. */
  withConnection<T>(ms: number, work: Work<T>): Promise<T> {
    return this.loan(ms).toWrite(work);
  }

  private loan(ms: number): Loan {
    return new Loan(this.dataSource, this.monitor, ms);
  }

  async requireTables(): Promise<void> {
    if (!this.dataSource.isInitialized) {
      throw new Error(
        'The DataSource is not connected. Await its initialize() before the app starts.',
      );
    }
    const tables = 'breakwater_outbox, breakwater_epoch, breakwater_instances, breakwater_binlog';
    // Any other failure is for the heartbeat to report and to outlast.
    await this.read(`SELECT 1 FROM ${tables} LIMIT 0`).catch((cause: unknown) => {
      if (!hasCode(cause, 'ER_NO_SUCH_TABLE')) return;
      throw new Error(
        `A table of Breakwater's is missing (${tables}). Add ` +
          `CreateBreakwaterTables1766620800000 to your DataSource's migrations and run them.`,
        { cause },
      );
    });
  }
}
