import type { Socket } from 'node:net';
import type { EventEmitter } from 'node:events';
import { classWith } from '../queryable.js';
import type { QueryResult } from '../adapter.js';

/** The parts of mysql2's pool that we use. It has no public way to list its connections. */
export interface DriverPool extends EventEmitter {
  config: { resetOnRelease?: boolean; connectionLimit: number; connectionConfig: object };
  getConnection(done: (error: Error | null, connection: DriverConnection) => void): void;
  end(done: () => void): void;
  _allConnections: { length: number; toArray(): DriverConnection[] };
  _freeConnections: { toArray(): DriverConnection[] };
}

/** One connection of that pool. It takes callbacks. */
export interface DriverConnection extends EventEmitter {
  config: { pool: DriverPool };
  stream: Socket;
  query: (...args: unknown[]) => unknown;
  execute: (...args: unknown[]) => unknown;
  release(): void;
  destroy(): void;
}

const dropped = new WeakSet<DriverConnection>();

/** Gives plain rows, whatever shape the host's pool asks for. */
export function send<Result>(
  connection: DriverConnection,
  sql: string,
  parameters?: unknown[],
): Promise<Result> {
  const statement = { sql, rowsAsArray: false, nestTables: false };
  // `connection.promise()` would capture a stack trace for each statement.
  return new Promise((resolve, reject) => {
    connection.query(statement, parameters, (error: Error | null, result: Result) =>
      error ? reject(error) : resolve(result),
    );
  });
}

/** A pool of one connection, which logs in with whatever settings `model` has at that moment. */
export function twinOf(model: DriverPool): DriverPool {
  let twin: DriverPool | undefined = undefined;
  let settings: object;
  const config = {
    connectionLimit: 1,
    maxIdle: 1,
    waitForConnections: true,
    get connectionConfig(): object {
      // mysql2 reads this for every statement, but needs the newest settings only to log in.
      if (twin?._allConnections.length) return settings;
      const current = model.config.connectionConfig;
      settings = Object.create(Object.getPrototypeOf(current), {
        ...Object.getOwnPropertyDescriptors(current),
        // Our statements have `?` for their parameters, whatever the app's have.
        ...Object.getOwnPropertyDescriptors({ pool: twin, queryFormat: undefined }),
      });
      return settings;
    },
  };
  const Pool = classWith(model, 'releaseConnection');
  twin = new Pool({ config });
  return twin.on('connection', (connection: DriverConnection) => {
    // If the boot fails, nothing closes the connection. It must not keep the process alive.
    connection.stream.unref?.();
    connection.on('error', () => undefined);
    // The app's listeners set the session up.
    for (const event of ['connection', 'acquire']) model.emit(event, connection);
  });
}

export function end(pool: DriverPool): Promise<void> {
  return new Promise((resolve) => pool.end(() => resolve()));
}

export function close(connection: DriverConnection): void {
  connection.destroy();
  // mysql2 only half-closes the socket, which a frozen server would leave open.
  connection.stream.destroy();
}

export function dropConnections(pool: DriverPool): void {
  for (const connection of pool._allConnections.toArray()) {
    dropped.add(connection);
    connection.release = () => close(connection);
  }
  for (const connection of pool._freeConnections.toArray()) close(connection);
}

export function isDropped(connection: DriverConnection): boolean {
  return dropped.has(connection);
}

/** mysql2 gives the rows of a SELECT, and a packet with counts for any other statement. */
export function mysqlResult<Row>(raw: unknown): QueryResult<Row> {
  if (Array.isArray(raw)) return { rows: raw, affected: 0 };
  const { affectedRows, insertId } = raw as { affectedRows: number; insertId: number | string };
  return { rows: [], affected: affectedRows, insertId: String(insertId) };
}
