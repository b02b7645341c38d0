import type { Stack } from './breakwater.js';
import { withStack } from './with-stack.js';

/** MySQL's own defaults. The launcher turns them off for temporary data. */
const DURABLE = [
  '--innodb-flush-log-at-trx-commit=1',
  '--sync-binlog=1',
  '--innodb-doublewrite=ON',
];

/**
 * A stack on a MySQL of its own that flushes every commit to disk. On a shared server, a contender
 * would follow the other's writes in the binlog, and the server's counters would mix the two.
 */
export function withDurableStack<T>(
  products: number,
  work: (stack: Stack) => Promise<T>,
): Promise<T> {
  return withStack({ products, mysqlArgs: DURABLE }, work);
}

/** As the running server reports it. */
export async function describeDurability({ database }: Stack): Promise<string> {
  const names = ['log_bin', 'sync_binlog', 'innodb_flush_log_at_trx_commit'];
  const [row] = await database.query<Record<string, number>>(
    `SELECT ${names.map((name) => `@@${name} AS ${name}`).join()}`,
  );
  return names.map((name) => `${name}=${row![name]}`).join(', ');
}

/** One of the whole server's status counters, or NaN if this server does not keep it. */
export async function serverCounter({ database }: Stack, name: string): Promise<number> {
  const [row] = await database.query<{ Value: string }>('SHOW GLOBAL STATUS LIKE ?', [name]);
  return Number(row?.Value);
}

export async function binlogBytes({ database }: Stack): Promise<number> {
  const files = await database.query<{ File_size: number }>('SHOW BINARY LOGS');
  return files.reduce((sum, file) => sum + file.File_size, 0);
}
