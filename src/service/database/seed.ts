import type { EntityManager } from 'typeorm';
import type { DatabaseConfig } from '../config/index.js';
import { invalidateEverything } from '../../lib/index.js';
import { exclusively } from './exclusively.js';
import { connectMigrated } from './migrate.js';
import { SAMPLE_COLUMNS, sampleProduct } from './sample-product.js';

const ROWS_PER_INSERT = 1000;

export type SeedResult = { kind: 'seeded' } | { kind: 'not-empty' };
type OnProgress = (inserted: number) => void;

/**
 * Fills an empty table with products 1 to `count`, in one transaction: a seed that is cut off
 * leaves the table empty, and the next one starts again.
 */
export async function seed(
  config: DatabaseConfig,
  count: number,
  onProgress: OnProgress = () => undefined,
): Promise<SeedResult> {
  const dataSource = await connectMigrated(config);
  try {
    return await exclusively(dataSource, 'seed', async (runner) => {
      // After a crash, MySQL may still be rolling the last seed back.
      await runner.query('SET innodb_lock_wait_timeout = 900');
      return runner.manager.transaction((manager) => fill(manager, count, onProgress));
    });
  } finally {
    await dataSource.destroy();
  }
}

async function fill(
  manager: EntityManager,
  count: number,
  onProgress: OnProgress,
): Promise<SeedResult> {
  // On an empty table this locks the gap, so no other insert can take one of the ids.
  const rows: unknown[] = await manager.query('SELECT id FROM products LIMIT 1 FOR UPDATE');
  if (rows.length > 0) return { kind: 'not-empty' };

  for (let inserted = 0; inserted < count;) {
    const length = Math.min(ROWS_PER_INSERT, count - inserted);
    const values = Array.from({ length }, (_, index) => sampleProduct(inserted + index + 1));
    await manager.query(`INSERT INTO products (${SAMPLE_COLUMNS}) VALUES ?`, [values]);
    inserted += length;
    onProgress(inserted);
  }
  // Running instances hold absent markers and a filter for the empty table.
  await invalidateEverything(manager);
  return { kind: 'seeded' };
}
