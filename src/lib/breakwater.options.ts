import type { DataSource } from 'typeorm';
import type { RedisOptions } from './redis/redis.options.js';
import type { Defence } from './support/defences.js';

export const BREAKWATER_OPTIONS = Symbol('BreakwaterOptions');

export interface BreakwaterOptions {
  redis: RedisOptions;
  /** Starts every Redis key and channel. Apps that share a Redis each need their own. */
  keyPrefix: string;
  /** The MySQL primary. Caches need it; locks and throttles do not. */
  dataSource?: DataSource;
  /** An unmarked answer reflects every write older than this. Default 2000. */
  stalenessBoundMs?: number;
  /** How long after a write its keys are deleted again. Default 500. */
  secondDeleteDelayMs?: number;
  /** Queries per second that reads may send to MySQL, for the whole fleet. Default 1000. */
  originMaxQps?: number;
  /** Queries per second that the staleness auditor sends, for the whole fleet. Default 0: off. */
  auditPerSecond?: number;
  /** Defences to leave out, for experiments. Most of them are needed to keep a promise. */
  disable?: readonly Defence[];
}
