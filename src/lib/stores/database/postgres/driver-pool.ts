import type { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import { classWith } from '../queryable.js';
import type { QueryResult } from '../adapter.js';
import { noteConnectionError } from '../errors.js';
import { methodOf } from '../unheard.js';

export interface PgResult {
  command: string;
  rows: unknown[];
  rowCount: number | null;
}

/** The parts of pg's client that we use. */
export interface PgClient extends EventEmitter {
  /** Missing with `pg-native`. */
  connection?: { stream: Socket };
  query: (...args: unknown[]) => unknown;
  release(): void;
  end(): Promise<void>;
}

/** The parts of pg's pool that we use. It has no public way to list or close its connections. */
export interface PgPool extends EventEmitter {
  options: { max: number };
  Client: new (options: object) => { _connectionTimeoutMillis: number };
  connect: (done?: (error: unknown, ...rest: unknown[]) => void) => Promise<PgClient>;
  end(): Promise<void>;
  _clients: PgClient[];
  _idle: { client: PgClient }[];
  _remove(client: PgClient): void;
}

/** The same as mysql2's default. */
const LOGIN_LIMIT_MS = 10_000;

const dropped = new WeakSet<PgClient>();
const preparedPools = new WeakSet<PgPool>();

/** A message with several statements has several results. This gives the last. */
export function pgResult<Row>(results: unknown): QueryResult<Row> {
  const { rows, rowCount } = ([results].flat() as PgResult[]).at(-1)!;
  return { rows: rows as Row[], affected: rowCount ?? 0 };
}

/** A pool of one connection, which logs in with whatever settings `model` has at that moment. */
export function twinOf(model: PgPool): PgPool {
  noteErrors(model);
  const Pool = classWith(model, 'newClient');
  const twin = new Pool({
    ...model.options,
    max: 1,
    min: 0,
    log: undefined,
    // `TimedConnection` limits the wait for the connection, and the client limits its login.
    connectionTimeoutMillis: 0,
    idleTimeoutMillis: undefined,
    // If the boot fails, nothing closes the connection. It must not keep the process alive.
    allowExitOnIdle: true,
    Client: class extends model.Client {
      constructor() {
        super(model.options);
      }
    },
  });
  return twin.on('connect', (client: PgClient) => {
    // The app's listeners set the session up.
    for (const event of ['connect', 'acquire']) model.emit(event, client);
  });
}

/** For a pool that Breakwater borrows from. */
export function preparePool(pool: PgPool): void {
  if (preparedPools.has(pool)) return;
  preparedPools.add(pool);
  limitLogins(pool);
  noteErrors(pool);
  // The pool emits `release` before it checks the connection. If we close the connection here, the
  // pool discards it.
  pool.on('release', (_error, client: PgClient) => dropped.has(client) && close(client));
}

/**
 * By default pg waits for ever to log in. Unanswered logins would then fill the pool permanently.
 */
function limitLogins(pool: PgPool): void {
  pool.Client = class extends pool.Client {
    constructor(options: object) {
      super(options);
      this._connectionTimeoutMillis ||= LOGIN_LIMIT_MS;
    }
  };
}

/** Listens for connection errors. Without a listener, such an error would end the process. */
export function noteErrors(pool: PgPool): void {
  if (pool.listeners('error').includes(noteConnectionError)) return;
  const listen = (client: PgClient): void => {
    if (client.listeners('error').includes(noteConnectionError)) return;
    client.on('error', noteConnectionError);
  };
  pool._clients.forEach(listen);
  pool.on('connect', listen).on('error', noteConnectionError);

  const connect = methodOf(pool, 'connect').bind(pool);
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
  client.connection?.stream.destroy();
}

export function dropConnections(pool: PgPool): void {
  for (const client of pool._clients) dropped.add(client);
  for (const client of pool._idle.map((idle) => idle.client)) pool._remove(client);
}

export function isDropped(client: PgClient): boolean {
  return dropped.has(client);
}
