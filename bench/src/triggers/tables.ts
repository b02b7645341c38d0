import type { DataSource } from 'typeorm';
import { createBreakwaterTables, installTriggers, watch } from '../../../dist/src/lib/index.js';
import { connect } from '../servers.js';

export const ROWS = 100_000;
export const OTHER_ROWS = 1000;

/** `plain_rows` is the same table without triggers. */
export const watchedRows = watch('watched_rows', { by: ['id', 'owner_id'] });
/** Nothing writes to it, so its cache should not notice the writes to `watched_rows`. */
export const otherRows = watch('other_rows', { by: ['id'] });

export async function createTables(url: string): Promise<void> {
  const dataSource = await connect(url);
  try {
    await createTable(dataSource, 'watched_rows', ROWS);
    await createTable(dataSource, 'plain_rows', ROWS);
    await createTable(dataSource, 'other_rows', OTHER_ROWS);
    await createBreakwaterTables(dataSource);
    await installTriggers(dataSource, [watchedRows, otherRows]);
  } finally {
    await dataSource.destroy();
  }
}

async function createTable(dataSource: DataSource, name: string, count: number): Promise<void> {
  await dataSource.query(`
    CREATE TABLE ${name} (
      id INT PRIMARY KEY,
      owner_id INT NOT NULL,
      title VARCHAR(200) NOT NULL,
      views INT NOT NULL
    )`);
  await dataSource.query(`CREATE INDEX ${name}_owner ON ${name} (owner_id)`);
  const rows = Array.from({ length: count }, (_, id) => `(${id}, ${id % 1000}, 'Row ${id}', 0)`);
  await dataSource.query(`INSERT INTO ${name} VALUES ${rows.join()}`);
}
