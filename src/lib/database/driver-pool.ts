import type { Socket } from 'node:net';
import type { EventEmitter } from 'node:events';

/** The parts of mysql2's pool that we use. It has no public way to list its connections. */
export interface DriverPool extends EventEmitter {
  config: { resetOnRelease?: boolean };
  _allConnections: { toArray(): DriverConnection[] };
  _freeConnections: { toArray(): DriverConnection[] };
}

/** What TypeORM's `QueryRunner.connect()` gives. */
export interface DriverConnection {
  config: { pool: DriverPool };
  stream: Socket;
  query: (...args: unknown[]) => unknown;
  promise(): { query<Rows>(sql: string, parameters?: unknown[]): Promise<[Rows]> };
  release(): void;
  destroy(): void;
}

const dropped = new WeakSet<DriverConnection>();

export function close(connection: DriverConnection): void {
  connection.destroy();
  // mysql2 only half-closes the socket, which a frozen server would leave open.
  connection.stream.destroy();
}

/**
 * Makes the pool replace every connection that it has, including those that only the host has
 * used. The idle ones close now. A busy one finishes its work, and closes when it is given back.
 */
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
