import { createRequire } from 'node:module';
import { importPeer } from '../../support/packages.js';
import type { HostPool } from './queryable.js';

const CONNECT_TIMEOUT_MS = 10_000;

export const URL_RULE =
  'like postgres://user:password@host:port/database, or the same with mysql://, with special ' +
  'characters percent-encoded';

export type OwnPool = HostPool & { query(sql: string): Promise<unknown>; end(): Promise<void> };

/** Both drivers are CommonJS, and a default Jest cannot run `import()`. */
const load = async <T>(name: string): Promise<T> => createRequire(import.meta.url)(name) as T;

/** Opens a pool of Breakwater's own. No message repeats the URL, which holds a password. */
export async function openPool(given: string): Promise<OwnPool> {
  const url = given.trim();
  if (/^postgres(ql)?:\/\//i.test(url)) {
    const pg = await importPeer('pg', () => load<typeof import('pg')>('pg'));
    return new pg.Pool({ connectionString: url, connectionTimeoutMillis: CONNECT_TIMEOUT_MS });
  }
  if (/^(mysql|mariadb):\/\/[^/]+\/[^?]/i.test(url) && URL.canParse(url)) {
    const mysql = await importPeer('mysql2', () =>
      load<typeof import('mysql2/promise')>('mysql2/promise'),
    );
    return mysql.createPool({ uri: url, connectTimeout: CONNECT_TIMEOUT_MS });
  }
  throw new Error(`The database's URL must look ${URL_RULE}.`);
}
