import type { SslOptions } from 'mysql2';
import { z } from 'zod';
import {
  caFile,
  hostOf,
  integer,
  onOrOff,
  parseEnvironment,
  refuse,
  variable,
  type Environment,
} from './variables.js';

export interface DatabaseAddress {
  host: string;
  port: number;
  username: string;
  password: string;
  database: string;
}

export interface DatabaseConfig extends DatabaseAddress {
  poolSize: number;
  tls?: SslOptions;
}

function readAddress(text: string): DatabaseAddress | undefined {
  const url = new URL(text);
  const database = /^\/([^/]+)\/?$/.exec(url.pathname)?.[1];
  if (!['mysql:', 'mariadb:'].includes(url.protocol) || !url.username || !database) return;
  // Ignoring `?ssl-mode=REQUIRED` would send in the clear what its author believes is encrypted.
  if (url.search || url.hash) return;
  return {
    host: hostOf(url),
    port: Number(url.port || 3306),
    username: decodeURIComponent(url.username),
    password: decodeURIComponent(url.password),
    database: decodeURIComponent(database),
  };
}

export const databaseSchema = z
  .object({
    DATABASE_URL: variable(
      'mysql://user:password@host:port/database, with special characters percent-encoded and no ?options (for TLS, set DATABASE_TLS)',
      readAddress,
    ),
    DATABASE_POOL_SIZE: integer(5, 1000).default(20),
    DATABASE_TLS: onOrOff.optional(),
    DATABASE_TLS_CA_FILE: caFile.optional(),
    DATABASE_TLS_CHECK_HOST: onOrOff.default(true),
  })
  .transform((env, context): { database: DatabaseConfig } => {
    const ca = env.DATABASE_TLS_CA_FILE;
    if (ca && env.DATABASE_TLS === false) {
      return refuse(context, 'DATABASE_TLS', 'must be on when DATABASE_TLS_CA_FILE is set');
    }
    const tls = { ca, rejectUnauthorized: true, verifyIdentity: env.DATABASE_TLS_CHECK_HOST };
    return {
      database: {
        ...env.DATABASE_URL,
        poolSize: env.DATABASE_POOL_SIZE,
        tls: ca || env.DATABASE_TLS ? tls : undefined,
      },
    };
  });

/** For the commands that need MySQL and nothing else. */
export function readDatabaseConfig(env: Environment): DatabaseConfig {
  return parseEnvironment(databaseSchema, env).database;
}
