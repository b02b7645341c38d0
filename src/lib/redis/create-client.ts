import { Cluster, Redis, type RedisOptions as ClientOptions } from 'ioredis';
import type { RedisOptions } from './redis.options.js';

export type RedisClient = Redis | Cluster;

const HANDSHAKE_TIMEOUT_MS = 1000;
const retrySoon = (attempt: number): number => Math.min(attempt * 50, 500);

/** A client that fails at once when it is not connected, and never sends a command twice. */
export function createClient(options: RedisOptions): RedisClient {
  const { username, password, tls } = options;
  const node = {
    username,
    password,
    tls,
    connectTimeout: HANDSHAKE_TIMEOUT_MS,
    // Ends a handshake with a frozen server. RedisConnection sets a shorter deadline on commands.
    commandTimeout: Math.max(HANDSHAKE_TIMEOUT_MS, options.timeoutMs ?? 0),
    disconnectTimeout: 0,
    maxRetriesPerRequest: 0,
    autoResendUnfulfilledCommands: false,
    disableClientInfo: true,
    maintNotifications: 'disabled',
  } satisfies ClientOptions;

  if ('cluster' in options) {
    return new Cluster(options.cluster, {
      redisOptions: node,
      enableOfflineQueue: false,
      clusterRetryStrategy: retrySoon,
      slotsRefreshInterval: 1000,
      slotsRefreshTimeout: 500,
    });
  }

  const primary = {
    ...node,
    enableOfflineQueue: false,
    enableAutoPipelining: true,
    retryStrategy: retrySoon,
    // A primary that was demoted keeps its connections open.
    reconnectOnError: (error: Error): boolean => error.message.startsWith('READONLY'),
  } satisfies ClientOptions;

  if ('url' in options) return new Redis(options.url, primary);
  return new Redis({
    ...primary,
    name: options.name,
    sentinels: options.sentinels,
    sentinelUsername: options.sentinelCredentials?.username,
    sentinelPassword: options.sentinelCredentials?.password,
    sentinelTLS: options.sentinelCredentials?.tls,
    enableTLSForSentinelMode: tls !== undefined,
    sentinelCommandTimeout: HANDSHAKE_TIMEOUT_MS,
    sentinelRetryStrategy: retrySoon,
    failoverDetector: true,
  });
}
