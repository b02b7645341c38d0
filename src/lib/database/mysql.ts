import type { Socket } from 'node:net';
import type { DataSource, QueryRunner } from 'typeorm';
import { DeadlineError, withDeadline } from '../support/deadline.js';
import { checkDataSource, poolSizeOf } from './host-data-source.js';
import { hasCode, MysqlUnavailableError } from './mysql-errors.js';

/** The server stops a read after this long. */
const READ_LIMIT_MS = 1000;
/** If even the server's refusal has not arrived by now, the connection is dead. */
export const STATEMENT_DEADLINE_MS = READ_LIMIT_MS + 250;

interface PoolConnection {
  stream: Socket;
  destroy(): void;
}

/** The host's DataSource, with the deadlines that TypeORM and mysql2 lack. */
export class Mysql {
  /** Reads may hold this many connections, and so may writes. The rest serve the heartbeat. */
  readonly poolShare: number;

  constructor(readonly dataSource: DataSource) {
    checkDataSource(dataSource);
    this.poolShare = Math.floor(poolSizeOf(dataSource) * 0.4);
  }

  /** Runs a SELECT under a time limit that the server enforces: a client cannot cancel a query. */
  read<Row>(select: string, parameters: unknown[] = []): Promise<Row[]> {
    // MariaDB runs the first comment and skips the second; MySQL does the opposite.
    const limited = select.replace(
      /^\s*SELECT/i,
      `/*M! SET STATEMENT max_statement_time=${READ_LIMIT_MS / 1000} FOR */ ` +
        `SELECT /*+ MAX_EXECUTION_TIME(${READ_LIMIT_MS}) */`,
    );
    return this.withConnection(STATEMENT_DEADLINE_MS, (runner) =>
      runner.query(limited, parameters),
    );
  }

  /** Runs one statement that commits by itself, and tells how many rows it matched. */
  async write(statement: string, parameters: unknown[] = []): Promise<number> {
    const { affected = 0 } = await this.withConnection(STATEMENT_DEADLINE_MS, (runner) =>
      runner.query(statement, parameters, true),
    );
    return affected;
  }

  /** Lends a connection. The deadline covers the wait for it, and destroys it if it is still busy. */
  async withConnection<T>(ms: number, work: (runner: QueryRunner) => Promise<T>): Promise<T> {
    const runner = this.dataSource.createQueryRunner();
    const connecting: Promise<PoolConnection> = runner.connect();
    let connection: PoolConnection | undefined;
    let late = false;
    const attempt = async (): Promise<T> => {
      connection = await connecting;
      if (late) throw new Error('Nobody waits for this connection any more');
      return work(runner);
    };
    try {
      return await withDeadline(attempt(), ms, 'MySQL');
    } catch (error) {
      late = error instanceof DeadlineError;
      if (late || runner.isTransactionActive) {
        connection?.destroy();
        // mysql2 only half-closes the socket, which a frozen server would leave open.
        connection?.stream.destroy();
      }
      if (connection && !late) throw error;
      throw new MysqlUnavailableError((error as Error).message, { cause: error });
    } finally {
      // Released any sooner, the runner would keep a connection that arrives late.
      connecting.then(() => runner.release()).catch(() => undefined);
    }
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
