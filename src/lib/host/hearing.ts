// Breakwater hears every statement of this process where it enters a driver, as OpenTelemetry does.
// So each ORM is heard in the same way, on whatever pool it keeps. The files in `drivers/` wrap the
// drivers' methods, and report here. This is the only file that knows about transactions.
//
// Read `load-inspector.ts` next: it decides from what was heard whether a value may be stored.
//
//     host-statements.ts    starts and stops the hearing for one app
//     sql/parser.ts         what the text of a statement reads and writes
//     connection-probe.ts   which server and database a connection is on
//     relations.ts          whether a name is a table or a view
//     async-contexts.ts     whether a load has read its caller's tenant or user
//     orms/orms.ts          ORMs that answer a read with no statement
//     requests.ts           the HTTP request that the calling code serves
import type { Executor, QueryResult } from '../stores/database/adapter.js';
import {
  type Boundary,
  boundaryOf,
  withoutLeadingComments,
} from '../stores/database/boundaries.js';
import type { DialectName } from '../stores/database/queryable.js';
import { commitNeverSent } from '../stores/database/statement-guard.js';
import { untraced } from '../support/without-context.js';
import { currentRequest, type HostRequest } from './requests.js';
import { isPlainSelect } from './sql/glance.js';

/** A pool sends these when it opens a connection, in the context of whoever is waiting for one. */
const SET_UP = /^(SET|USE)\s[^;]*(;\s*SET\s[^;]*)*;?\s*$/i;
/** On its first connection, an ORM also asks for the server's version, and Sequelize for its types. */
const GREETING =
  /^(SELECT VERSION\(\)( AS `?version`?)?|SHOW SERVER_VERSION);?$|^WITH ranges AS \(\s*SELECT pg_range\./i;
/** These leave the session's settings as they were. */
const KEEPS_SETTINGS = /^(INSERT|UPDATE|DELETE|BEGIN|START|COMMIT|ROLLBACK)\b/i;
const SETS_FOR_CALLER = /^SET\s+(SESSION\s+|@@(SESSION\.)?)?(TIME.?ZONE|ROLE|AUTHORIZATION)\b/i;
const SECOND_STATEMENT = /;\s*\S/;

/** What hearing needs from a driver. `Connection` is the driver's own object. */
export interface Driver<Connection = never> {
  readonly dialect: DialectName;
  /** Sends a statement of ours, which is not heard. */
  execute(connection: Connection, sql: string, parameters?: unknown[]): Promise<QueryResult<never>>;
  isClosed(connection: Connection): boolean;
}

/** One message that the app has given to a driver. */
export class Statement {
  outcome: 'running' | 'succeeded' | 'failed' = 'running';
  /** What it failed with, before any ORM has wrapped that. */
  error?: unknown;
  /** The transaction that it ran in, or opened. It is known once the statement has ended. */
  transaction: HostTransaction | undefined;

  constructor(
    readonly sql: string,
    readonly parameters: unknown,
    readonly session: Session,
    /** True if a glance shows that it only reads. If false, only a parser can tell. */
    readonly isPlain: boolean,
    readonly boundary: Boundary | undefined,
    /** True for a setting or a greeting that came before the connection's first real statement. */
    readonly isSetUp: boolean,
    readonly request: HostRequest | undefined,
  ) {}
}

type TransactionEnd = 'commit' | 'rollback';
/** Work of ours that must end before a statement of the app is sent. */
export type Task = () => Promise<void>;

/** A transaction of the app, whichever ORM opened it. */
export class HostTransaction {
  /** They run before COMMIT is sent. If one fails, the transaction is rolled back. */
  readonly beforeCommit: Task[] = [];
  /**
   * They must not reject. `commit` means that the transaction may have committed: the reply to a
   * COMMIT can be lost.
   */
  readonly afterEnd: ((ending: TransactionEnd) => Promise<void> | void)[] = [];

  /** The wide tags of the tables whose changes the app's own code has recorded in it. */
  recorded: Set<string> | undefined;

  /** `openedBy` is missing if the transaction was already open when hearing began. */
  constructor(readonly openedBy: Statement | undefined) {}
}

/** A request for a connection. If it fails or never ends, a statement is missing from its load. */
export type ConnectionWait = Pick<Statement, 'outcome' | 'error'>;

export interface StatementListener {
  /** Whether the calling code is a load. A plain read from anywhere else is not reported. */
  isInLoad?(): boolean;
  /** Called in the sender's async context. The statement waits for the task, if one is given. */
  sending?(statement: Statement): Task | undefined;
  /**
   * Called for a statement that may have written. Its sender gets the result only after the
   * promise, if one is given. That must not reject.
   */
  mayHaveWritten?(statement: Statement): Promise<void> | undefined;
  /** Called in the sender's async context, for a statement that has no connection yet. */
  waiting?(wait: ConnectionWait): void;
  /** Called when a statement has succeeded. */
  answered?(session: Session): void;
}

const listeners = new Set<StatementListener>();
const sessions = new WeakMap<object, Session>();
let isInHooks = false;

/** Gives a function that stops the listening. */
export function listen(listener: StatementListener): () => void {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

/** Whatever `hooks` sends before it returns is part of a new connection's set-up. */
export function asSetUp<T>(hooks: () => T): T {
  isInHooks = true;
  try {
    return hooks();
  } finally {
    isInHooks = false;
  }
}

export function isInLoad(): boolean {
  for (const listener of listeners) if (listener.isInLoad?.()) return true;
  return false;
}

export function reportWait(outcome: ConnectionWait['outcome'], error?: unknown): ConnectionWait {
  const wait = { outcome, error };
  for (const listener of listeners) listener.waiting?.(wait);
  return wait;
}

export function sessionOf<Connection extends object>(
  connection: Connection,
  driver: Driver<Connection>,
): Session {
  let session = sessions.get(connection);
  if (!session) sessions.set(connection, (session = new Session(connection, driver)));
  return session;
}

/** Gives nothing for a connection that has sent no statement since hearing began. */
export function knownSessionOf(connection: object | undefined): Session | undefined {
  return connection && sessions.get(connection);
}

/** One connection of the app, and what has been heard on it. */
export class Session implements Executor {
  transaction: HostTransaction | undefined;
  /** False until the server has said whether a transaction is open. */
  hasStatus = false;
  /** Rises with each statement that may have changed the session's settings. */
  changes = 0;
  /** Whether its role or its time zone was set after the set-up. */
  hasLateSetting = false;
  /** How many statements were sent, and have not ended. */
  running = 0;
  /** A BEGIN that was sent, and has not ended. */
  opening: Statement | undefined;
  private isSettingUp = true;
  /** Set while a statement waits for a task. Later statements wait too, so that none overtakes it. */
  private waiting: Promise<void> | undefined;

  constructor(
    readonly connection: object,
    private readonly driver: Driver,
  ) {}

  get dialect(): DialectName {
    return this.driver.dialect;
  }

  get isClosed(): boolean {
    return this.driver.isClosed(this.connection as never);
  }

  get isWaiting(): boolean {
    return this.waiting !== undefined;
  }

  execute<Row>(sql: string, parameters?: unknown[]): Promise<QueryResult<Row>> {
    return untraced(() => this.driver.execute(this.connection as never, sql, parameters));
  }

  /**
   * A driver calls this when it is given a statement, and `end` when that has ended. It gives
   * nothing for most of an app's statements, which the driver then sends as if we were not here.
   */
  begin(sql: string, parameters: unknown): Statement | undefined {
    const request = currentRequest();
    if (request) request.hasQueried = true;
    const isPlain = isPlainSelect(sql);
    const text = isPlain ? '' : withoutLeadingComments(sql);
    this.isSettingUp &&= isInHooks || SET_UP.test(text) || GREETING.test(sql);
    if (isPlain && !this.waiting && !isInLoad()) return undefined;

    if (!isPlain && !KEEPS_SETTINGS.test(text)) {
      this.changes++;
      this.hasLateSetting ||= !this.isSettingUp && SETS_FOR_CALLER.test(text);
    }
    this.running++;
    const boundary = isPlain ? undefined : boundaryOf(text);
    const { isSettingUp } = this;
    const statement = new Statement(sql, parameters, this, isPlain, boundary, isSettingUp, request);
    if (boundary === 'begin') this.opening ??= statement;
    return statement;
  }

  /**
   * Gives nothing if the driver may send the statement at once, which is the usual case. Otherwise
   * the driver passes the result to `inTurn`.
   */
  tasksBefore(statement: Statement): Task[] | undefined {
    let tasks: Task[] | undefined = this.waiting && [];
    for (const listener of listeners) {
      const task = listener.sending?.(statement);
      if (task) (tasks ??= []).push(task);
    }
    const { transaction } = this;
    if (transaction?.beforeCommit.length && statement.boundary === 'commit') {
      (tasks ??= []).push(() => this.prepareCommit(transaction));
    }
    return tasks;
  }

  /** Runs the tasks and then `send`, after all that waits already. */
  inTurn(tasks: Task[], send: () => void, fail: (error: unknown) => void): void {
    const turn: Promise<void> = (this.waiting ?? Promise.resolve()).then(async () => {
      try {
        for (const task of tasks) await task();
        send();
      } catch (error) {
        fail(error);
      } finally {
        if (this.waiting === turn) this.waiting = undefined;
      }
    });
    this.waiting = turn;
  }

  /**
   * `isInTransaction` is what the server's reply says, if it says so. That is more reliable than
   * the SQL: a procedure, a deadlock or a CREATE TABLE can end a transaction too. If this gives a
   * promise, the driver waits for it before it answers the sender.
   */
  end(
    statement: Statement,
    outcome: 'succeeded' | 'failed',
    isInTransaction?: boolean,
  ): Promise<unknown> | undefined {
    if (statement.outcome !== 'running') return undefined;
    statement.outcome = outcome;
    this.running--;
    if (outcome === 'succeeded') for (const listener of listeners) listener.answered?.(this);
    if (this.opening === statement) this.opening = undefined;
    let waits: Promise<unknown>[] | undefined;
    const { boundary } = statement;
    const ending = boundary === 'rollback' ? boundary : 'commit';
    // `COMMIT AND CHAIN` ends one transaction and opens the next. So does a second BEGIN on MySQL.
    const isEnd = boundary && (boundary !== 'begin' || this.dialect === 'mysql');
    const ended = isEnd ? this.endTransaction(ending) : undefined;
    if (ended) waits = [ended];
    if (isInTransaction) {
      this.transaction ??= new HostTransaction(boundary || this.hasStatus ? statement : undefined);
    }
    statement.transaction = this.transaction;
    const isOnlyBoundary = boundary && !SECOND_STATEMENT.test(statement.sql);
    if (!statement.isPlain && !isOnlyBoundary && !statement.isSetUp) {
      for (const listener of listeners) {
        const wait = listener.mayHaveWritten?.(statement);
        if (wait) (waits ??= []).push(wait);
      }
    }
    const endedUnsaid =
      isInTransaction === undefined ? undefined : this.noteStatus(isInTransaction);
    if (endedUnsaid) (waits ??= []).push(endedUnsaid);
    return waits && Promise.all(waits);
  }

  fail(statement: Statement, error: unknown): Promise<unknown> | undefined {
    statement.error ??= error;
    return this.end(statement, 'failed');
  }

  /** For a reply of the server that belongs to no statement of the app. */
  noteStatus(isInTransaction: boolean): Promise<unknown> | undefined {
    this.hasStatus = true;
    if (isInTransaction) this.transaction ??= new HostTransaction(undefined);
    return isInTransaction ? undefined : this.endTransaction('commit');
  }

  /** For a connection that its pool has reset, which rolls back and restores the settings. */
  noteReset(): void {
    this.changes++;
    this.isSettingUp = true;
    this.hasLateSetting = false;
    void this.endTransaction('rollback');
  }

  private async prepareCommit({ beforeCommit }: HostTransaction): Promise<void> {
    try {
      for (const task of beforeCommit.splice(0)) await task();
    } catch (error) {
      // The sender is told that its COMMIT failed, and may take the transaction to be over.
      await this.execute('ROLLBACK').catch(() => undefined);
      await this.endTransaction('rollback');
      commitNeverSent.add(Object(error));
      throw error;
    }
  }

  private endTransaction(ending: TransactionEnd): Promise<unknown> | undefined {
    const { transaction } = this;
    if (!transaction) return undefined;
    this.transaction = undefined;
    const waits = transaction.afterEnd
      .map((task) => task(ending))
      .filter((wait) => wait !== undefined);
    return waits.length > 0 ? Promise.all(waits) : undefined;
  }
}
