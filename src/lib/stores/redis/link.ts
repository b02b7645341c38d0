import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { type Cluster, Command, type Redis, type RedisOptions as ClientOptions } from 'ioredis';
import type { RedisCredentials } from './redis.options.js';

export type RedisClient = Redis | Cluster;

export interface LinkListener {
  /** Must be called before a caller can get a reply from a different server than before. */
  interrupted(): void;
  failed(cause: Error): void;
  connected(): void;
}

/** All that differs between one server, Sentinel and Cluster. */
export interface Link {
  readonly client: RedisClient;
  /** Whether every primary can be reached. */
  readonly connected: boolean;
  primaries(): Redis[];
  primaryOf(channel: string): Redis;
  /**
   * Called after a command has timed out. A dead socket may still look open, and every later
   * command would wait on it, so the link checks it and closes it.
   */
  timedOut(cause: Error): void;
  close(): Promise<void>;
}

const HANDSHAKE_TIMEOUT_MS = 1000;

export const retrySoon = (attempt: number): number => Math.min(attempt * 50, 500);

/**
 * Options for a client that never sends a command twice, and needs no ACL permission to connect.
 */
export function clientOptions(
  { username, password, tls }: RedisCredentials,
  timeoutMs: number,
): Omit<ClientOptions, 'replyMapping'> {
  // Longer than a command's deadline. That deadline must pass first, because only it makes us close
  // a dead socket.
  const handshakeMs = HANDSHAKE_TIMEOUT_MS + timeoutMs;
  return {
    username,
    password,
    tls,
    connectTimeout: handshakeMs,
    // Ends a handshake with a frozen server. RedisConnection sets the deadline on commands.
    commandTimeout: handshakeMs,
    disconnectTimeout: 0,
    maxRetriesPerRequest: 0,
    autoResendUnfulfilledCommands: false,
    // The ready check reads INFO, which a hosted Redis may refuse.
    enableReadyCheck: false,
    disableClientInfo: true,
    maintNotifications: 'disabled',
  };
}

export function addressOf({ options }: Redis): string {
  return `${options.host}:${options.port}`;
}

/** What ioredis calls when a socket has opened, if `enableReadyCheck` is on. */
type ReadyCheck = { _readyCheck(done: (error: Error | null, info?: object) => void): void };

/**
 * Keeps a client from counting as ready until its server has answered. The operating system accepts
 * connections for a frozen server too, and every command would then wait for its whole deadline.
 * ioredis 6 waits for the reply to HELLO by itself. This makes ioredis 5 do the same.
 */
export function requireFirstReply(client: Redis): void {
  if (client.options.protocol !== undefined) return;
  client.options.enableReadyCheck = true;
  (client as unknown as ReadyCheck)._readyCheck = (done) => {
    const hello = new Command('hello');
    client.sendCommand(hello);
    hello.promise.then(
      () => done(null, {}),
      // An error reply also proves that the server is answering.
      (error: Error) => done(error.name === 'ReplyError' ? null : error, {}),
    );
  };
}

/**
 * The TLS options for one server. Hosted services route by the server name that a client sends
 * (SNI), and ioredis sends none by itself. SNI does not allow an IP address. A `servername` in the
 * given options takes precedence.
 */
export function withServerName(
  tls: ConnectionOptions | undefined,
  host = '',
): ConnectionOptions | undefined {
  // A URL has its IPv6 address in brackets.
  if (!tls || isIP(host) || host.startsWith('[')) return tls;
  return { ...tls, servername: tls.servername ?? host };
}
