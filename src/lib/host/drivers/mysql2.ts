import { errorMonitor, type EventEmitter } from 'node:events';
import { mysqlResult } from '../../stores/database/mysql/driver-pool.js';
import { unheard } from '../../stores/database/unheard.js';
import {
  type Driver,
  isInLoad,
  reportWait,
  sessionOf,
  type Statement,
  type Task,
} from '../hearing.js';
import { sendKeepingId, setsInsertId } from './insert-id.js';
import { answerAfter, type Callback, inCallersContext, wrap } from './wrap.js';

/** The flag in the server's status that says a transaction is open. */
export const IN_TRANSACTION = 1;

/** The parts of mysql2's connection that we use. */
interface Mysql2Connection {
  config: { queryFormat?: unknown };
  stream: { destroyed: boolean };
  _closing: boolean;
  _fatalError: unknown;
  query(...args: unknown[]): unknown;
}

/** Everything that a connection does is a command in its queue: a statement, a ping, a reset. */
interface Command extends EventEmitter {
  sql?: string;
  values?: unknown;
  /** Set for the execution of a statement that the app has prepared itself. */
  statement?: { query: string };
  onResult?: Callback;
  _resultIndex?: number;
}

/** The text given to the `query` or `execute` that is running, until it has added its command. */
let given: unknown;
/** Set while we send a statement of our own. */
let isOurs = false;

const driver: Driver<Mysql2Connection> = {
  dialect: 'mysql',
  execute: (connection, sql, values) =>
    new Promise((resolve, reject) => {
      const done: Callback = (error, result) => {
        if (error) return reject(error);
        const isInTransaction = statusIn(result);
        if (isInTransaction !== undefined)
          void sessionOf(connection, driver).noteStatus(isInTransaction);
        return resolve(mysqlResult(result));
      };
      const options = { sql, values, rowsAsArray: false, nestTables: false, typeCast: asText };
      isOurs = true;
      try {
        // Past the `StatementGuard`, which wraps the connection itself while it is borrowed.
        (Object.getPrototypeOf(connection) as Mysql2Connection).query.call(
          connection,
          options,
          done,
        );
      } finally {
        isOurs = false;
      }
    }),
  isClosed: ({ stream, _closing, _fatalError }) => stream.destroyed || _closing || !!_fatalError,
};

export function hearMysql2(prototype: object): void {
  for (const name of ['query', 'execute']) {
    wrap<Mysql2Connection>(
      prototype,
      name,
      (send) =>
        function (...args) {
          given = (args[0] as Command | undefined)?.sql ?? args[0];
          try {
            return send.apply(this, args);
          } finally {
            // A closed connection, or a parameter that the driver refuses.
            if (given !== undefined && !isOurs && !unheard.has(this)) {
              reportWait('failed', driver.isClosed(this) ? closed() : undefined);
            }
            given = undefined;
          }
        },
    );
  }

  wrap<Mysql2Connection>(
    prototype,
    'addCommand',
    (add) =>
      function (added) {
        const command = added as Command;
        const text = given;
        given = undefined;
        if (isOurs || unheard.has(this)) return add.call(this, command);
        const session = sessionOf(this, driver);
        const sql = command.sql ?? command.statement?.query;
        let tasks: Task[] | undefined;
        let settingId: Statement | undefined;
        if (sql === undefined) {
          if (/^(ResetConnection|ChangeUser)$/.test(command.constructor.name)) session.noteReset();
          if (session.isWaiting) tasks = [];
        } else {
          const statement = session.begin(textOf(this, command, text, sql), command.values);
          if (statement) hearEnd(command, statement);
          tasks = statement && session.tasksBefore(statement);
          if (statement && command.onResult && setsInsertId(statement)) settingId = statement;
        }
        if (!tasks && !settingId) return add.call(this, command);
        const send = (): void => {
          if (driver.isClosed(this)) throw closed();
          add.call(this, command);
        };
        const refuse = (error: unknown): void => fail(command, error);
        if (settingId) passResult(command, sendKeepingId(settingId, tasks ?? [], send, refuse));
        else session.inTurn(tasks!, send, refuse);
        return command;
      },
  );
}

/**
 * mysql2 writes the values into the text. We prefer the text with its placeholders, which repeats,
 * and so is parsed only once. That is safe unless a value can be SQL or a name. For a load we also
 * need each value, and only the full text shows what became of a list.
 */
function textOf(
  { config }: Mysql2Connection,
  { values }: Command,
  text: unknown,
  formatted: string,
): string {
  if (typeof text !== 'string' || text === formatted || config.queryFormat) return formatted;
  const hasList = isInLoad() && [values].flat().some(Array.isArray);
  return text.includes('??') || holdsSql(values, 0) || hasList ? formatted : text;
}

function holdsSql(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return false;
  // mysql2 looks no deeper than a list of rows, and a value may refer to itself.
  if (depth > 3 || 'toSqlString' in value) return true;
  const inner: unknown[] = Array.isArray(value) ? value : Object.values(value);
  return inner.some((one) => holdsSql(one, depth + 1));
}

function hearEnd(command: Command, statement: Statement): void {
  const { session } = statement;
  if (command.onResult) {
    const answer = inCallersContext(command.onResult);
    command.onResult = (error, rows, fields) => {
      // A message with several statements, or a CALL, has a list of results.
      const status =
        command._resultIndex && !error
          ? (rows as unknown[]).map(statusIn).findLast((one) => one !== undefined)
          : statusIn(rows);
      const wait = error
        ? session.fail(statement, error)
        : session.end(statement, 'succeeded', status);
      answerAfter(wait, () => answer(error, rows, fields));
    };
    // If `execute` cannot prepare its statement, it calls the app back without the command.
    if ('statement' in command) {
      command.once('end', () => {
        if (command.statement) return;
        void session.fail(statement, (session.connection as Mysql2Connection)._fatalError);
      });
    }
    return;
  }
  let status: boolean | undefined;
  command
    .on('result', (result) => (status = statusIn(result) ?? status))
    // Unlike a listener for `error`, this does not count as handling the error.
    .on(errorMonitor, (error) => void session.fail(statement, error))
    .prependListener('end', () => void session.end(statement, 'succeeded', status));
}

function passResult(command: Command, mend: (result?: unknown) => Promise<void>): void {
  const answer = command.onResult!;
  command.onResult = (error, result, fields) => {
    const mended = mend(result);
    // An error does not wait, because after a timeout the statement is still running.
    answerAfter(error ? undefined : mended, () => answer(error, result, fields));
  };
  if ('statement' in command) command.once('end', () => void (command.statement ?? mend()));
}

/** mysql2 passes on the server's status only for a statement that gives no rows. */
function statusIn(result: unknown): boolean | undefined {
  const { serverStatus, warningStatus } = Object(result) as Record<string, number | undefined>;
  return warningStatus === undefined ? undefined : (serverStatus! & IN_TRANSACTION) !== 0;
}

function fail(command: Command, error: unknown): void {
  if (command.onResult) command.onResult(error);
  else command.emit('error', error);
  command.emit('end');
}

function closed(): Error {
  const details = { code: 'PROTOCOL_CONNECTION_LOST', fatal: true };
  return Object.assign(new Error('Connection lost: The server closed the connection.'), details);
}

/** Replaces the app's own `typeCast`, if it has one. */
function asText(field: { string(encoding: string): string | null }): string | null {
  return field.string('utf8');
}
