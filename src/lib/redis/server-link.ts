import { Redis, type RedisOptions as ClientOptions } from 'ioredis';
import { requireFirstReply } from './first-reply.js';
import { clientOptions, type Link, type LinkListener, retrySoon } from './link.js';
import type { RedisCredentials } from './redis.options.js';
import { withServerName } from './server-name.js';

/** For a client that also fails at once while it is not connected. */
export function serverOptions(
  credentials: RedisCredentials,
  timeoutMs: number,
): Omit<ClientOptions, 'replyMapping'> {
  return {
    ...clientOptions(credentials, timeoutMs),
    enableOfflineQueue: false,
    // Misses that start together stay together, step by step, and so share one query.
    enableAutoPipelining: true,
    retryStrategy: retrySoon,
    // A primary that was demoted keeps its connections open.
    reconnectOnError: (error) => error.message.startsWith('READONLY'),
  };
}

/** One primary. Another server can answer only on another socket. */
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

  /** A command also times out behind others, or when we stall. The connection is fine then. */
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
