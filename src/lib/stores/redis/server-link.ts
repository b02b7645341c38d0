import { Redis, type RedisOptions as ClientOptions } from 'ioredis';
import {
  clientOptions,
  type Link,
  type LinkListener,
  requireFirstReply,
  retrySoon,
  withServerName,
} from './link.js';
import type { RedisCredentials } from './redis.options.js';

/** `clientOptions`, for a client whose commands also fail at once while it is not connected. */
export function serverOptions(
  credentials: RedisCredentials,
  timeoutMs: number,
): Omit<ClientOptions, 'replyMapping'> {
  return {
    ...clientOptions(credentials, timeoutMs),
    enableOfflineQueue: false,
    // With pipelining, misses that start together get their replies together, and so can share one
    // database query.
    enableAutoPipelining: true,
    retryStrategy: retrySoon,
    // A demoted primary keeps its connections open, so we reconnect when it refuses a write.
    reconnectOnError: (error) => error.message.startsWith('READONLY'),
  };
}

/**
 * A link to one primary. Replies can come from a different server only after the socket has closed.
 */
export class ServerLink implements Link {
  private heardAt = -Infinity;

  constructor(
    readonly client: Redis,
    private readonly timeoutMs: number,
    protected readonly listener: LinkListener,
  ) {
    requireFirstReply(client);
    client.on('ready', () => {
      client.stream.on('data', () => (this.heardAt = performance.now()));
      listener.connected();
    });
    client.on('error', (error: Error) => listener.failed(error));
    client.on('close', () => listener.interrupted());
  }

  /** Credentials that are given beside the URL win over those in it. */
  static toUrl(
    options: RedisCredentials & { url: string },
    timeoutMs: number,
    listener: LinkListener,
  ): ServerLink {
    const url = new URL(options.url);
    if (options.username) url.username = encodeURIComponent(options.username);
    if (options.password) url.password = encodeURIComponent(options.password);
    const given = options.tls ?? (url.protocol === 'rediss:' ? {} : undefined);
    const tls = withServerName(given, url.hostname);
    return new ServerLink(
      new Redis(url.href, serverOptions({ ...options, tls }, timeoutMs)),
      timeoutMs,
      listener,
    );
  }

  get connected(): boolean {
    return this.client.status === 'ready';
  }

  primaries(): Redis[] {
    return [this.client];
  }

  primaryOf(): Redis {
    return this.client;
  }

  /**
   * A command can also time out because it waited behind others, or because this process stalled.
   * So the connection is closed only if no data has arrived on it recently.
   */
  timedOut(cause: Error): void {
    if (!this.connected || performance.now() - this.heardAt < this.timeoutMs / 2) return;
    this.listener.failed(cause);
    this.client.stream.destroy();
  }

  close(): Promise<void> {
    this.client.disconnect();
    return Promise.resolve();
  }
}
