import type { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import { noteConnectionError } from './errors.js';

export interface PgResult {
  command: string;
  rows: unknown[];
  rowCount: number | null;
}

/** The parts of pg's client that we use. */
export interface PgClient extends EventEmitter {
  connection: { stream: Socket };
  query: (...args: unknown[]) => unknown;
  release(): void;
  end(): Promise<void>;
}

/** The same for its pool, which has no public way to list or close its connections. */
export interface PgPool extends EventEmitter {
  options: { max: number };
  connect: (done?: (error: unknown, ...rest: unknown[]) => void) => Promise<PgClient>;
  _clients: PgClient[];
  _idle: { client: PgClient }[];
  _remove(client: PgClient): void;
}

const dropped = new WeakSet<PgClient>();
const watchedPools = new WeakSet<PgPool>();

/** Notes the errors of its connections. Without a listener, such an error would end the process. */
export function watchPool(pool: PgPool): void {
  if (watchedPools.has(pool)) return;
  watchedPools.add(pool);
  const listen = (client: PgClient): void => {
    if (client.listeners('error').includes(noteConnectionError)) return;
    client.on('error', noteConnectionError);
  };
  pool._clients.forEach(listen);
  pool.on('connect', listen).on('error', noteConnectionError);
  // The pool removes a connection that is ending when it gets it back.
  pool.on('release', (_error, client: PgClient) => dropped.has(client) && close(client));

  const connect = pool.connect.bind(pool);
  pool.connect = (done) => {
    if (!done) {
      return connect().catch((error: unknown) => {
        noteConnectionError(error);
        throw error;
      });
    }
    return connect((error, ...rest) => {
      noteConnectionError(error);
      done(error, ...rest);
    });
  };
}

export function close(client: PgClient): void {
  void client.end();
  // pg waits for the server to close its side, which a frozen one never does.
  client.connection.stream.destroy();
}

export function dropConnections(pool: PgPool): void {
  for (const client of pool._clients) dropped.add(client);
  for (const client of pool._idle.map((idle) => idle.client)) pool._remove(client);
}

export function isDropped(client: PgClient): boolean {
  return dropped.has(client);
}
