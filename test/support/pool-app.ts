// One cache of rows by id on a plain pool, the same on MySQL and on PostgreSQL.
import mysql from 'mysql2/promise';
import pg from 'pg';
import { SchemaGuard } from '../../src/lib/rows/schema-guard.js';
import {
  BreakwaterModule,
  CacheService,
  defineCache,
  Heartbeat,
  keys,
  Transactions,
  watch,
} from '../../src/lib/index.js';
import { breakwaterOn, startHostApp, stopWithApps, untilTrusted, warnings } from './host-app.js';
import { STRONG_READ, waitFor } from './index.js';

export const USERS = 'CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(100) NOT NULL)';
export const users = watch('users', { by: ['id', 'email'] });

export function poolOn(url) {
  if (url.startsWith('mysql')) return mysql.createPool(url);
  // Tests end sessions and servers on purpose. The pool then opens a new connection.
  return new pg.Pool({ connectionString: url }).on('error', () => undefined);
}

/** It does not wait for trust. */
export async function startPoolApp(url, redis, given = {}) {
  const { table = { name: 'users', watched: users }, ...options } = given;
  const pool = poolOn(url);
  stopWithApps(() => pool.end());
  const email = defineCache({
    name: 'email',
    key: keys.text,
    async loadOne(id) {
      const result = await pool.query(`SELECT email FROM ${table.name} WHERE id = ${Number(id)}`);
      return (result.rows ?? result[0])[0]?.email;
    },
    dependsOn: (id) => [table.watched.where({ id })],
    timeoutMs: 20_000,
  });
  const record = (message) => warnings.push(String(message));
  const { app, close } = await startHostApp(
    {
      imports: [
        breakwaterOn(redis, { pool, disable: ['hotKeys'], slowReadMs: 0, ...options }),
        BreakwaterModule.forFeature([table.watched, email]),
      ],
    },
    { logger: { log() {}, warn: record, error: record } },
  );
  stopWithApps(close);
  const heartbeat = app.get(Heartbeat);
  /** A strong read, as `[value, source]`. */
  const ask = async (id) => {
    const { value, source } = await app.get(CacheService).read(email, String(id), STRONG_READ);
    return [value, source];
  };
  return {
    app,
    close,
    heartbeat,
    schema: app.get(SchemaGuard),
    ask,
    transactions: app.get(Transactions),
    trusted: () => untilTrusted(app),
    /** Reads until the key is a hit. */
    warm: (id) => waitFor(async () => (await ask(id))[1] === 'local'),
  };
}
