import type { EventEmitter } from 'node:events';
import { promisify } from 'node:util';
import { type DriverConnection, type DriverPool, send } from '../mysql/driver-pool.js';
import { mysqlResult } from '../mysql/result.js';
import { DEFAULT_POOL_SIZE } from './data-source.adapter.js';
import type { PoolDriver } from './pool.adapter.js';

export function mysql2Driver(given: object): PoolDriver<DriverConnection> {
  // A pool with promises wraps one with callbacks.
  const pool = ('pool' in given ? given.pool : given) as DriverPool;
  return {
    dialect: 'mysql',
    pool,
    size: pool.config.connectionLimit || DEFAULT_POOL_SIZE,
    lendsBy: 'getConnection',
    connect: promisify(pool.getConnection.bind(pool)),
    execute: async (client, sql, parameters) => mysqlResult(await send(client, sql, parameters)),
    listen(client, onSend) {
      for (const name of ['query', 'execute'] as const) {
        const original = client[name];
        client[name] = (...args) => {
          // A command emits `end` at once, and calls back with its rows on the next tick.
          const command = original.apply(client, args) as EventEmitter & { sql: string };
          return command?.once('end', onSend(command.sql));
        };
      }
    },
  };
}
