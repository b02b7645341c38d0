import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import type { Connection } from '../stores/database/adapter.js';
import { connectionOf } from '../stores/database/pool/data-source.adapter.js';
import { Database } from '../stores/database/database.js';
import { hearDriverOf, hearLoadedDrivers, hearMariadbModule } from './drivers/find-drivers.js';
import {
  type HostTransaction,
  knownSessionOf,
  listen,
  type StatementListener,
  type Session,
  type Statement,
} from './hearing.js';
import type { HostRequest } from './requests.js';
import type { Meaning } from './sql/meaning.js';
import { loadParser, type Parser } from './sql/parser.js';

/** One app's use of the hearing, which is shared by the whole process. */
@Injectable()
export class HostStatements implements OnApplicationShutdown {
  /** Every connection that has sent a BEGIN. Deleting one for each transaction would make garbage. */
  private readonly withTransactions = new Set<Session>();
  private readonly listeners: StatementListener[] = [
    { sending: (statement) => this.noteBegin(statement) },
  ];
  private stops: (() => void)[] = [];
  private parser: Parser | undefined;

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

  transactionOn(connection: Connection | undefined): HostTransaction | undefined {
    return knownSessionOf(connection?.driver)?.transaction;
  }

  /** Whether the request has a transaction open. `undefined` stands for all code outside requests. */
  hasOpened(request: HostRequest | undefined): boolean {
    for (const { transaction, isClosed } of this.withTransactions) {
      if (transaction && !isClosed && transaction.openedBy?.request === request) return true;
    }
    return false;
  }

  /** The listener is called from `start` until the app shuts down. */
  add(listener: StatementListener): void {
    this.listeners.push(listener);
  }

  meaningOf(sql: string): Meaning {
    return this.parser!.meaningOf(sql);
  }

  async start(): Promise<void> {
    const { dialect, lastUsed } = this.database;
    [this.parser] = await Promise.all([
      loadParser(dialect),
      dialect === 'mysql' ? hearMariadbModule() : undefined,
    ]);
    hearLoadedDrivers();
    if (lastUsed) hearDriverOf(lastUsed, dialect);
    this.stops = this.listeners.map(listen);
  }

  onApplicationShutdown(): void {
    for (const stop of this.stops) stop();
  }

  private noteBegin({ boundary, session }: Statement): undefined {
    const { withTransactions: known } = this;
    if (boundary !== 'begin' || known.has(session)) return;
    for (const other of known) if (other.isClosed) known.delete(other);
    known.add(session);
  }
}
