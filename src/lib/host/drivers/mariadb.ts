// The `mariadb` driver, through which Prisma reaches MySQL and MariaDB.
import { EventEmitter } from 'node:events';
import { mysqlResult } from '../../stores/database/mysql/driver-pool.js';
import { type Driver, knownSessionOf, sessionOf } from '../hearing.js';
import { sendKeepingId, setsInsertId } from './insert-id.js';
import { IN_TRANSACTION } from './mysql2.js';
import { answerAfter, type Callback, hearPool, inCallersContext, wrap } from './wrap.js';

/** Each takes the statement first, and a callback for success and one for failure last. */
const SENDERS = ['query', 'changeTransaction', 'prepareExecute', 'executePromise', 'batch'];

/** The parts of the driver's inner connection that we use. */
interface MariadbConnection {
  info: { status: number };
  isValid(): boolean;
  query(given: Given, resolve: Callback, reject: Callback): void;
}

interface Given {
  sql?: string;
  values?: unknown;
  opts?: object;
}

/** The methods call each other with the same object, which must be heard only once. */
const heard = new WeakSet<Given>();

const driver: Driver<MariadbConnection> = {
  dialect: 'mysql',
  execute: (connection, sql, values) =>
    new Promise((resolve, reject) => {
      const given = { sql, values, opts: { rowsAsArray: false, nestTables: false } };
      heard.add(given);
      const done: Callback = (result) => {
        void sessionOf(connection, driver).noteStatus(isInTransaction(connection));
        resolve(mysqlResult(result));
      };
      connection.query(given, done, reject);
    }),
  isClosed: (connection) => !connection.isValid(),
};

/** Takes what the package exports, with promises or with callbacks. */
export function hearMariadb(exported: object): void {
  const { createConnection, createPool } = exported as Record<string, (options: object) => unknown>;
  const connection = prototypeMadeBy(() => createConnection!({}), 'prepareExecute');
  const pool = prototypeMadeBy(() => createPool!({}), 'getConnection');
  if (pool) hearPool(pool, 'getConnection');
  if (!connection) return;
  for (const name of SENDERS) wrap<MariadbConnection>(connection, name, (send) => sender(send));
  for (const name of ['reset', 'changeUser']) {
    wrap<MariadbConnection>(
      connection,
      name,
      (reset) =>
        function (...args) {
          knownSessionOf(this)?.noteReset();
          return reset.apply(this, args);
        },
    );
  }
}

function sender(send: Callback): (this: MariadbConnection, ...args: unknown[]) => unknown {
  return function (...args) {
    const given = args[0] as Given;
    if (heard.has(given) || typeof given.sql !== 'string') return send.apply(this, args);
    heard.add(given);
    const session = sessionOf(this, driver);
    const statement = session.begin(given.sql, given.values);
    if (!statement) return send.apply(this, args);
    const [resolve, reject] = (args.slice(-2) as Callback[]).map(inCallersContext);
    const succeed: Callback = (...results) =>
      answerAfter(session.end(statement, 'succeeded', isInTransaction(this)), () =>
        resolve!(...results),
      );
    // After an error the driver assumes an open transaction, so its status says nothing.
    const fail: Callback = (error) =>
      answerAfter(session.fail(statement, error), () => reject!(error));
    const start = (): unknown => send.call(this, ...args.slice(0, -2), succeed, fail);
    const tasks = session.tasksBefore(statement);
    if (setsInsertId(statement)) {
      const mendAndSucceed: Callback = (...results) =>
        answerAfter(mend(results[0]), () => succeed(...results));
      const giveUp: Callback = (error) => {
        void mend();
        fail(error);
      };
      const startMending = (): unknown =>
        send.call(this, ...args.slice(0, -2), mendAndSucceed, giveUp);
      const mend = sendKeepingId(statement, tasks ?? [], startMending, giveUp);
      return undefined;
    }
    return tasks ? session.inTurn(tasks, start, fail) : start();
  };
}

function isInTransaction({ info }: MariadbConnection): boolean {
  return (info.status & IN_TRANSACTION) !== 0;
}

/**
 * The package does not export its inner classes, and since version 3.5 it is one bundled file. But
 * they are event emitters, whose constructors begin by calling `EventEmitter.init`. So we ask the
 * package for an object, note its prototype there, and throw before it can open anything.
 */
function prototypeMadeBy(create: () => unknown, method: string): object | undefined {
  const init = Reflect.get(EventEmitter, 'init') as Callback;
  let found: object | undefined;
  Reflect.set(EventEmitter, 'init', function (this: object, ...args: unknown[]) {
    // The public pool wraps the inner one, and is an event emitter too.
    if (!(method in this) || 'execute' in this) return init.apply(this, args);
    found = Object.getPrototypeOf(this);
    throw new Error('Only the prototype is needed');
  });
  try {
    void Promise.resolve(create()).catch(() => undefined);
  } catch {
    // That is our own error.
  } finally {
    Reflect.set(EventEmitter, 'init', init);
  }
  return found;
}
