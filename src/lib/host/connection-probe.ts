import { Injectable } from '@nestjs/common';
import { Database } from '../stores/database/database.js';
import type { DialectName } from '../stores/database/queryable.js';
import { Clock } from '../support/clock.js';
import { withoutContext } from '../support/without-context.js';
import type { Session, Statement } from './hearing.js';
import { HostStatements } from './host-statements.js';

/** A proxy can move a connection to another server, so an answer is not kept for good. */
const ANSWER_LASTS_MS = 5000;
const PRIMARY_LASTS_MS = 1000;

/** Where a connection reads, in the server's own words. Every value is text. */
export interface ConnectionFacts {
  /** Tells one running server from every other, its replicas included. */
  server: string;
  database: string;
  /** Where a table's bare name is looked for. On MySQL it is the database. */
  path: string;
  /** Other settings that change what a query gives. */
  settings: string;
  /** Empty, or why this connection may not see the last committed rows. */
  flaw: string;
}

/** MariaDB reads the first comment and skips the second; MySQL does the opposite. */
const ISOLATION = '/*M! @@tx_isolation */ /*!50700 @@transaction_isolation */';

// An address would not do: one name can lead to several servers, and several names to one.
const ASK: Record<DialectName, string> = {
  mysql: `SELECT CONCAT_WS(' ', @@server_id, @@hostname, @@port) AS server,
    IFNULL(DATABASE(), '') AS \`database\`, IFNULL(DATABASE(), '') AS path,
    CONCAT_WS(' ', CURRENT_USER(), @@time_zone, @@lc_time_names) AS settings,
    CASE WHEN NOT @@autocommit THEN 'has autocommit off'
         WHEN ${ISOLATION} = 'READ-UNCOMMITTED' THEN 'reads uncommitted rows' ELSE '' END AS flaw`,
  postgres: `SELECT extract(epoch FROM pg_postmaster_start_time())::text AS server,
    current_database()::text AS database, current_schemas(false)::text AS path,
    concat_ws(' ', current_user, current_setting('TimeZone'), current_setting('DateStyle')) AS settings,
    CASE WHEN pg_is_in_recovery() THEN 'is on a replica'
         WHEN EXISTS (SELECT FROM pg_class WHERE relnamespace = pg_my_temp_schema())
         THEN 'has temporary tables' ELSE '' END AS flaw`,
};

interface Probed {
  facts: ConnectionFacts;
  at: number;
  /** `Session.changes` when it was asked. */
  changes: number;
  /** The settings that its set-up gave it. A later change was made for some caller. */
  usual: string;
}

/** Asks each connection that a load uses where it is, and compares that with Breakwater's own. */
@Injectable()
export class ConnectionProbe {
  private readonly probed = new WeakMap<Session, Probed>();
  private primary: { facts: ConnectionFacts; at: number } | undefined;
  private askingPrimary: Promise<ConnectionFacts> | undefined;

  constructor(
    private readonly database: Database,
    private readonly clock: Clock,
    statements: HostStatements,
  ) {
    statements.add({ answered: (session) => this.noteAnswer(session) });
  }

  /** Gives nothing if the session has not answered. */
  of(session: Session): ConnectionFacts | undefined {
    return this.probed.get(session)?.facts;
  }

  /**
   * Whether to ask the statement's session before it is sent. We never ask inside a transaction,
   * where a query of ours would fix the snapshot or forbid a SET TRANSACTION.
   */
  isDue(statement: Statement): boolean {
    const { session } = statement;
    if (session.transaction || (session.opening ?? statement) !== statement) return false;
    const last = this.probed.get(session);
    return last?.changes !== session.changes || this.clock.now() - last.at > ANSWER_LASTS_MS;
  }

  /** It never rejects. If the connection fails, the app's own statement will show that. */
  async ask(session: Session): Promise<void> {
    const [last, at, { changes }] = [this.probed.get(session), this.clock.now(), session];
    this.probed.delete(session);
    try {
      // MySQL's reply to a SELECT does not show whether a transaction was open before hearing began.
      if (!session.hasStatus && session.dialect === 'mysql') await session.execute('DO 0');
      const facts = (await session.execute<ConnectionFacts>(ASK[session.dialect])).rows[0]!;
      const usual = last?.usual ?? (session.hasLateSetting ? 'unknown' : facts.settings);
      if (facts.settings !== usual) facts.flaw ||= 'has had its role or time zone changed';
      this.probed.set(session, { facts, at, changes, usual });
    } catch {
      // Without an answer, nothing that is read on this connection is stored.
    }
  }

  /** An answer to the app shows that the database is there, unless it came from another server. */
  private noteAnswer(session: Session): void {
    const { database, primary } = this;
    if (!database.presence.isInDoubt) return;
    const facts = this.of(session);
    const isOnPrimary = facts && (!primary || facts.server === primary.facts.server);
    if (isOnPrimary || database.owns(session.connection)) database.presence.noteAnswer();
  }

  /**
   * Of Breakwater's own connection. It gives nothing if `seen` names another server, as after a
   * failover. Call `askPrimary` then.
   */
  primaryFor(seen: ConnectionFacts): ConnectionFacts | undefined {
    const { primary } = this;
    if (primary?.facts.server !== seen.server) return undefined;
    if (this.clock.now() - primary.at > PRIMARY_LASTS_MS) this.askPrimary().catch(() => undefined);
    return primary.facts;
  }

  askPrimary(): Promise<ConnectionFacts> {
    return (this.askingPrimary ??= withoutContext(async () => {
      const { reader } = this.database;
      const [facts] = await reader.query<ConnectionFacts>(ASK[reader.dialect]);
      this.primary = { facts: facts!, at: this.clock.now() };
      return facts!;
    }).finally(() => (this.askingPrimary = undefined)));
  }
}
