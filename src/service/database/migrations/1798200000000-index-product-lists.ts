import { ConstantBackoff, handleWhen, retry } from 'cockatiel';
import type { MigrationInterface, QueryRunner } from 'typeorm';
import { hasCode } from '../../../lib/stores/database/errors.js';

/** InnoDB ends every index with the id, which puts products of one price in order. */
const INDEXES = {
  products_status_id: 'status',
  products_status_price: 'status, price',
  products_category_status_id: 'category, status',
  products_category_status_price: 'category, status, price',
};

const againIfTableIsInUse = retry(
  handleWhen((error) => hasCode(error, 'ER_LOCK_WAIT_TIMEOUT')),
  { maxAttempts: 200, backoff: new ConstantBackoff(3000) },
);

export class IndexProductLists1798200000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    // A crash may have come between the ALTER and the record that it ran.
    const present = await indexesOf(runner);
    const missing = Object.entries(INDEXES).filter(([name]) => !present.includes(name));
    await alter(
      runner,
      missing.map(([name, columns]) => `ADD INDEX ${name} (${columns})`),
    );
  }

  async down(runner: QueryRunner): Promise<void> {
    const ours = (await indexesOf(runner)).filter((name) => name in INDEXES);
    await alter(
      runner,
      ours.map((name) => `DROP INDEX ${name}`),
    );
  }
}

async function indexesOf(runner: QueryRunner): Promise<string[]> {
  const rows: { name: string }[] = await runner.query(
    `SELECT DISTINCT INDEX_NAME AS name FROM information_schema.STATISTICS
     WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = 'products'`,
  );
  return rows.map(({ name }) => name);
}

/**
 * Reads and writes go on while the indexes are built. But the ALTER needs the table to itself for a
 * moment, and while it waits for somebody's open transaction, all other statements wait behind it.
 * So it gives up after a second, and tries again later.
 */
async function alter(runner: QueryRunner, changes: string[]): Promise<void> {
  if (changes.length === 0) return;
  await runner.query('SET @usual_wait = @@lock_wait_timeout, lock_wait_timeout = 1');
  await againIfTableIsInUse.execute(() =>
    runner.query(`ALTER TABLE products ${changes.join(', ')}, LOCK = NONE`),
  );
  await runner.query('SET lock_wait_timeout = @usual_wait');
}
