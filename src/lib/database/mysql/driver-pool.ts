import type { Socket } from 'node:net';
import type { EventEmitter } from 'node:events';

/** The parts of mysql2's pool that we use. It has no public way to list its connections. */
export interface DriverPool extends EventEmitter {
  config: { resetOnRelease?: boolean; connectionLimit: number };
  getConnection(done: (error: Error | null, connection: DriverConnection) => void): void;
  _allConnections: { toArray(): DriverConnection[] };
  _freeConnections: { toArray(): DriverConnection[] };
}

/** One connection of that pool. It takes callbacks. */
export interface DriverConnection {
  config: { pool: DriverPool };
  stream: Socket;
  query: (...args: unknown[]) => unknown;
  execute: (...args: unknown[]) => unknown;
  promise(): { query<Rows>(sql: string | object, parameters?: unknown[]): Promise<[Rows]> };
  release(): void;
  destroy(): void;
}

const dropped = new WeakSet<DriverConnection>();

/** Gives plain rows, whatever shape the host's pool asks for. */
export async function send<Result>(
  connection: DriverConnection,
  sql: string,
  parameters?: unknown[],
): Promise<Result> {
  const statement = { sql, rowsAsArray: false, nestTables: false };
  return (await connection.promise().query<Result>(statement, parameters))[0];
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
