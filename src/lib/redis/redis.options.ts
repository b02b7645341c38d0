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

export interface SentinelTopology {
  /** Every Sentinel: what counts is the majority of this list. */
  sentinels: RedisAddress[];
  /** What the Sentinels call the primary. */
  name: string;
  sentinelCredentials?: RedisCredentials;
}

export interface ClusterTopology {
  /** Some of the servers. They tell of the others. */
  cluster: RedisAddress[];
}

/** One server is a `redis://` or `rediss://` URL. */
export type RedisTopology = { url: string } | SentinelTopology | ClusterTopology;

export type RedisOptions = RedisTopology &
  RedisCredentials & {
    /** How long a command may take before its connection counts as dead. Default 200. */
    timeoutMs?: number;
  };
