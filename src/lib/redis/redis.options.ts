import type { ConnectionOptions } from 'node:tls';

export interface RedisAddress {
  host: string;
  port: number;
}

export interface RedisCredentials {
  username?: string;
  password?: string;
  tls?: ConnectionOptions;
}

export type RedisTopology =
  /** One server: `redis://` or `rediss://`. */
  | { url: string }
  | { sentinels: RedisAddress[]; name: string; sentinelCredentials?: RedisCredentials }
  | { cluster: RedisAddress[] };

export type RedisOptions = RedisTopology &
  RedisCredentials & {
    /** How long a command may take before its connection counts as dead. Default 200. */
    timeoutMs?: number;
  };
