import type { QueryRunner } from 'typeorm';

/**
 * Kept short, because while an ALTER waits for another client's transaction, every write to its
 * table waits too.
 */
const TABLE_WAIT_SECONDS = 5;
export const TURN_WAIT_SECONDS = 30;
/**
 * Lock names are shared by all the databases of a server, and are limited to 64 characters. So the
 * name is a hash that includes the database's name.
 */
const LOCK = `SHA2(CONCAT('breakwater ', DATABASE()), 224)`;

/** Changes the library's tables, one instance at a time. A crash frees the lock. */
export async function changeSchema(runner: QueryRunner, steps: () => Promise<void>): Promise<void> {
  const [{ held, tableWait }] = await runner.query(
    `SELECT GET_LOCK(${LOCK}, ?) AS held, @@lock_wait_timeout AS tableWait`,
    [TURN_WAIT_SECONDS],
  );
  if (Number(held) !== 1) {
    throw new Error(`Another instance has been changing the tables for ${TURN_WAIT_SECONDS} s`);
  }
  try {
    await runner.query('SET lock_wait_timeout = ?', [TABLE_WAIT_SECONDS]);
    await steps();
    // For a server whose default is autocommit=0.
    await runner.query('COMMIT');
  } finally {
    await runner.query('SET lock_wait_timeout = ?', [Number(tableWait)]);
    await runner.query(`DO RELEASE_LOCK(${LOCK})`);
  }
}

export async function hasColumn(
  runner: { query(sql: string, parameters: unknown[]): Promise<unknown[]> },
  table: string,
  column: string,
): Promise<boolean> {
  const rows = await runner.query(
    `SELECT 1 FROM information_schema.COLUMNS
     WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ? AND COLUMN_NAME = ?`,
    [table, column],
  );
  return rows.length > 0;
}
