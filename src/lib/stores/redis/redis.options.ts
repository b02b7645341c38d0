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
  /** List every Sentinel. The library follows the primary that a majority of this list names. */
  sentinels: RedisAddress[];
  /** What the Sentinels call the primary. */
  name: string;
  sentinelCredentials?: RedisCredentials;
}

export interface ClusterTopology {
  /** Some of the Cluster's servers. The client discovers the others from them. */
  cluster: RedisAddress[];
}

/** One server is a `redis://` or `rediss://` URL. */
export type RedisTopology = { url: string } | SentinelTopology | ClusterTopology;

export type RedisOptions = RedisTopology &
  RedisCredentials & {
    /** How long a command may take before its connection counts as dead. Default 200. */
    timeoutMs?: number;
  };
