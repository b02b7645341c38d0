import type { DataSource, EntityManager } from 'typeorm';
import type { DialectName, Queryable } from './queryable.js';

/**
 * All that Breakwater needs from a host's way to its database. There is one adapter for a TypeORM
 * DataSource, and one for a driver's own pool. What differs between servers is in `Dialect`.
 */
export interface Adapter {
  readonly dialect: DialectName;
  readonly poolSize: number;
  /** Missing if the host gave a pool. */
  readonly dataSource?: DataSource;
  /** Takes a connection from the host's pool, with no deadline. */
  borrow(): Promise<Borrowed>;
  /** Reports every statement that goes through the pool, whoever sent it. Gives the way to stop. */
  observe(observer: Observer): () => void;
}

export interface Borrowed {
  readonly connection: Connection;
  /** The driver's own objects under it. */
  readonly driver: { connection: object; pool: object };
  readonly isInTransaction: boolean;
  release(): void | Promise<void>;
}

/** One connection. The same object stands for it throughout a transaction. */
export interface Connection extends Queryable {
  /** Throws if the host has no TypeORM. */
  readonly manager: EntityManager;
  execute<Row = Record<string, unknown>>(
    sql: string,
    parameters?: unknown[],
  ): Promise<QueryResult<Row>>;
  /** Runs `work` in a transaction, or under a savepoint inside one. If it throws, its rows are undone. */
  transaction<T>(work: () => Promise<T>): Promise<T>;
  /** The driver's own object under it. */
  driverConnection(): Promise<object>;
}

export interface QueryResult<Row> {
  rows: Row[];
  /** How many rows an INSERT, UPDATE or DELETE matched. */
  affected: number;
  /** MySQL's new AUTO_INCREMENT value. On PostgreSQL, use RETURNING. */
  insertId?: string;
}

/** Enough to add an outbox row. Where the adapter can, it uses the transaction of the statement. */
export interface Executor extends Pick<Connection, 'execute'> {
  /** Set if an ORM has borrowed the connection from the host's pool, and we only listen to it. */
  readonly isOverheard?: boolean;
}

/** Called in the async context of the statement's sender. `after` follows a failure too. */
export interface Observer {
  before(sql: string, connection: Executor): Promise<unknown> | undefined;
  after(sql: string, connection: Executor): Promise<unknown> | undefined;
}
