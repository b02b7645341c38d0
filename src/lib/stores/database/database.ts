import { promisify } from 'node:util';
import type { Type } from '@nestjs/common';
import { Clock } from '../../support/clock.js';
import { withDeadline } from '../../support/deadline.js';
import type { Adapter, Borrowed, Lender } from './adapter.js';
import { type Dialect, REFUSAL_MS } from './dialect.js';
import { hasCode } from './errors.js';
import { MYSQL } from './mysql/session.js';
import { DataSourceAdapter } from './pool/data-source.adapter.js';
import { OwnConnection } from './pool/own-connection.js';
import { PoolMonitor } from './pool/pool-monitor.js';
import { mysql2Adapter, pgAdapter } from './pool/pool.adapter.js';
import { Presence } from './pool/presence.js';
import { TimedConnection, type Work } from './pool/timed-connection.js';
import { findHome, inHome } from './postgres/home.js';
import { POSTGRES } from './postgres/session.js';
import {
  type DatabaseSource,
  type DialectName,
  driverOf,
  isDataSource,
  isPool,
  POOL_RULE,
  type Queryable,
} from './queryable.js';

export const DIALECTS: Record<DialectName, Dialect> = { mysql: MYSQL, postgres: POSTGRES };

/** The server stops a read after this long, unless the read sets its own limit. */
const READ_LIMIT_MS = 1000;
export const STATEMENT_DEADLINE_MS = READ_LIMIT_MS + REFUSAL_MS;

type Purpose = 'quick' | 'slow' | 'probes';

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

/**
 * The host's DataSource or pool, with the deadlines that the drivers lack. `read` and `lend` work
 * for the app, on its pool. Breakwater's own statements have connections of their own.
 */
export class Database {
  /** The most connections that loaders may hold. Writes may hold the same number again. */
  readonly poolShare: number;
  readonly adapter: Adapter;
  readonly server: Dialect;
  readonly presence: Presence;
  private readonly monitor: PoolMonitor;
  /**
   * `quick` is for the heartbeat and other short reads. `slow` is for writes, which may wait for a
   * lock, and for long reads. So a blocked mover cannot stop the heartbeat. `probes` reads the app's
   * tables, and connects only if a probe is needed.
   */
  private own: Record<Purpose, OwnConnection> | undefined;
  private home: string | undefined;

  /** `close` is given for a pool that Breakwater has opened. The app closes its own. */
  constructor(
    readonly source: DatabaseSource,
    private readonly close?: () => Promise<void>,
  ) {
    this.adapter = adapterOf(source);
    const { poolSize, dialect } = this.adapter;
    this.poolShare = Math.max(1, Math.floor(poolSize * 0.4));
    this.server = DIALECTS[dialect];
    this.monitor = new PoolMonitor(this.server, new Clock());
    this.presence = new Presence(this.server.title, [
      () => this.reader.query('SELECT 1'),
      // Straight to the driver's pool. With `replication`, TypeORM's is lost after five failures.
      () => {
        const pool = this.adapter.pool as { query(sql: string, done: () => void): void };
        return promisify(pool.query.bind(pool))('SELECT 1');
      },
    ]);
  }

  /**
   * For a running app, which closes them at its shutdown. A command or a migration does not call
   * this, and sends all its statements through the pool that it was given.
   */
  withOwnConnections(): this {
    const open = (): OwnConnection => new OwnConnection(this.adapter);
    this.own = { quick: open(), slow: open(), probes: open() };
    return this;
  }

  get dialect(): DialectName {
    return this.adapter.dialect;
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
    return this.readerWithin(READ_LIMIT_MS);
  }

  readerWithin(limitMs: number): Queryable {
    const purpose = limitMs > READ_LIMIT_MS ? 'slow' : 'quick';
    const query: Queryable['query'] = async (select, parameters = []) => {
      try {
        return await this.onOwn(purpose, limitMs + REFUSAL_MS, (timed) =>
          timed.read(this.inHome(select), parameters, limitMs),
        );
      } catch (error) {
        // A migration may have created our tables since we last looked for them.
        if (hasCode(error, '42P01')) await this.findHome();
        throw error;
      }
    };
    return { dialect: this.dialect, query };
  }

  /** The driver's own objects for the connection that was borrowed last. */
  get lastUsed(): Borrowed['driver'] | undefined {
    return this.monitor.lastUsed;
  }

  /** Whether a connection of a driver belongs to this pool. */
  owns(connection: object): boolean {
    const { pool } = this.adapter;
    return pool !== undefined && this.server.isInPool(connection, pool);
  }

  /**
   * Runs a SELECT under a time limit that the server enforces. Closing the connection would not
   * stop the query.
   */
  read<Row>(select: string, parameters: unknown[] = [], limitMs = READ_LIMIT_MS): Promise<Row[]> {
    const rows = this.timed(limitMs + REFUSAL_MS).read<Row>(select, parameters, limitMs);
    for (const listen of readListeners) listen({ source: this.source, select, parameters, rows });
    return rows;
  }

  /** A read of the app's tables for Breakwater's own use. It may fail on a healthy database. */
  probe<Row>(select: string, parameters: unknown[] = []): Promise<Row[]> {
    return this.timed(STATEMENT_DEADLINE_MS, this.own?.probes).read(
      select,
      parameters,
      READ_LIMIT_MS,
    );
  }

  /** Runs one statement of Breakwater's own that commits by itself, and tells how many rows it matched. */
  async write(statement: string, parameters: unknown[] = []): Promise<number> {
    const { affected } = await this.lendUnheard(STATEMENT_DEADLINE_MS, (connection) =>
      connection.execute(this.inHome(statement), parameters),
    );
    return affected;
  }

  /**
   * Lends a connection to `work` for at most `ms`. On that connection, the server ends any long
   * wait for a lock.
   */
  lend<T>(ms: number, work: Work<T>): Promise<T> {
    return this.timed(ms).write(work, 'app');
  }

  /** Like `lend`, for work on Breakwater's own tables. Its connection has no `manager`. */
  lendUnheard<T>(ms: number, work: Work<T>): Promise<T> {
    return this.onOwn('slow', ms, (timed) => timed.write(work, 'ours'));
  }

  /** Puts the schema of Breakwater's tables before their names, if the app needs that. */
  inHome(sql: string): string {
    return inHome(this.home, sql);
  }

  async findHome(): Promise<void> {
    this.home = await findHome(this.adapter.dataSource, (select) =>
      this.onOwn('quick', STATEMENT_DEADLINE_MS, (timed) => timed.read(select, [], READ_LIMIT_MS)),
    );
  }

  async onApplicationShutdown(): Promise<void> {
    const closing = Promise.all([
      ...Object.values(this.own ?? {}).map((own) => own.close()),
      this.close?.(),
    ]);
    // A frozen server would never confirm that the connections are closed.
    await withDeadline(closing, READ_LIMIT_MS, 'Closing').catch(() => undefined);
  }

  private onOwn<T>(
    purpose: Purpose,
    ms: number,
    use: (timed: TimedConnection) => Promise<T>,
  ): Promise<T> {
    if (!this.own) return use(this.timed(ms));
    return this.presence.watch(use(this.timed(ms, this.own[purpose])));
  }

  private timed(ms: number, pool: Lender = this.adapter): TimedConnection {
    return new TimedConnection(pool, this.monitor, ms);
  }
}

function adapterOf(source: DatabaseSource): Adapter {
  if (isDataSource(source)) return new DataSourceAdapter(source);
  if (!isPool(source)) throw new Error(`Breakwater needs a TypeORM DataSource, or ${POOL_RULE}.`);
  return driverOf(source) === 'pg' ? pgAdapter(source) : mysql2Adapter(source);
}
