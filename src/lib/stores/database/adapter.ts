import type { DataSource, EntityManager } from 'typeorm';
import type { DialectName, Queryable } from './queryable.js';

/**
 * Everything that Breakwater needs to reach the database of the host (the app that uses the
 * library). There is one adapter for a TypeORM DataSource, and one for a driver's own pool. What
 * differs between database servers is in `Dialect`.
 */
export interface Adapter {
  readonly dialect: DialectName;
  readonly poolSize: number;
  /** The driver's pool of connections to the primary. Missing while a DataSource is not connected. */
  readonly pool: object | undefined;
  /** Missing if the host gave a pool. */
  readonly dataSource?: DataSource;
  /** Takes a connection from the host's pool, with no deadline. */
  borrow(): Promise<Borrowed>;
}

export type Lender = Pick<Adapter, 'borrow'>;

export interface Borrowed {
  readonly connection: Connection;
  /** The driver's own connection and pool objects. */
  readonly driver: { connection: object; pool: object };
  readonly isInTransaction: boolean;
  release(): void | Promise<void>;
}

/** One connection. A transaction uses the same `Connection` object from start to end. */
export interface Connection extends Queryable {
  /** Throws if the host has no TypeORM. */
  readonly manager: EntityManager;
  execute<Row = Record<string, unknown>>(
    sql: string,
    parameters?: unknown[],
  ): Promise<QueryResult<Row>>;
  /** Runs `work` in a transaction. If `work` throws, its changes are rolled back. */
  transaction<T>(work: () => Promise<T>): Promise<T>;
  /** From now on every statement goes through `interceptor`, also those of `manager`. */
  intercept(interceptor: Interceptor): void;
  /** The driver's own connection object, while this one holds it. */
  readonly driver: object | undefined;
}

/** Both methods must be called in the async context of the code that sends the statement. */
export interface Interceptor {
  /** Calls `send` when it is the statement's turn, or refuses the statement. */
  pass<T>(sql: string, send: () => Promise<T>): Promise<T>;
  /** Waits as a statement would, but sends nothing and never fails. */
  awaitTurn(toRollBack?: boolean): Promise<void>;
}

export interface QueryResult<Row> {
  rows: Row[];
  /** How many rows an INSERT, UPDATE or DELETE matched. */
  affected: number;
  /** MySQL's new AUTO_INCREMENT value. On PostgreSQL, use RETURNING. */
  insertId?: string;
}

/** The part of a connection that is needed to add an outbox row. */
export type Executor = Pick<Connection, 'execute'>;
