import type { QueryLog } from '../rig/index.js';

/** One event for each id that MySQL was asked for, so that batching hides none. */
export async function productsLoaded(log: QueryLog): Promise<{ atMs: number }[]> {
  return (await log.loads()).flatMap(({ atMs, sql }) => {
    const ids = /\bIN\s*\(([^)]*)/i.exec(sql)![1]!.split(',');
    return ids.map(() => ({ atMs }));
  });
}
