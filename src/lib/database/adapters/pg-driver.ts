import type { QueryResult } from '../adapter.js';
import { type PgClient, type PgPool, type PgResult, preparePool } from '../postgres/driver-pool.js';
import type { PoolDriver } from './pool.adapter.js';

export function pgDriver(given: object): PoolDriver<PgClient> {
  const pool = given as PgPool;
  // Prepare the pool now. If the server is down from the start, we get no first connection on which
  // to do it.
  preparePool(pool);
  return {
    dialect: 'postgres',
    pool,
    size: pool.options.max,
    lendsBy: 'connect',
    connect: () => pool.connect(),
    async execute<Row>(client: PgClient, ...statement: unknown[]): Promise<QueryResult<Row>> {
      const results = (await client.query(...statement)) as PgResult | PgResult[];
      const { rows, rowCount } = [results].flat().at(-1)!;
      return { rows: rows as Row[], affected: rowCount ?? 0 };
    },
    listen(client, onSend) {
      const { query } = client;
      client.query = (...args) => {
        const [statement] = args as [string | { text?: string } | undefined];
        const ended = onSend(typeof statement === 'string' ? statement : (statement?.text ?? ''));
        const done = args.at(-1);
        if (typeof done === 'function') {
          args[args.length - 1] = (...results: unknown[]) => {
            ended();
            done(...results);
          };
        }
        const result = query.apply(client, args) as Partial<Promise<unknown>> | undefined;
        // Promise handlers run in the order in which they were added, so ours runs before the
        // sender's.
        if (result?.then) void result.then(ended, ended);
        // Cursors and streams have no common way to signal their end, so they are reported as soon
        // as they are sent.
        else if (typeof done !== 'function') ended();
        return result;
      };
    },
  };
}
