import type { Cluster, Redis, RedisOptions as ClientOptions } from 'ioredis';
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
