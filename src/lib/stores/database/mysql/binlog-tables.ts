import type { QueryRunner } from 'typeorm';

/**
 * Safe to repeat. The saved position is not in this table. It stays in `breakwater_binlog`, which
 * release 1 uses too.
 */
export async function createBinlogTables(runner: QueryRunner): Promise<void> {
  await runner.query(`
    CREATE TABLE IF NOT EXISTS breakwater_binlog_leader (
      feed VARCHAR(40) NOT NULL PRIMARY KEY,
      holder VARCHAR(36),
      renewed_at DATETIME(3) NOT NULL,
      proved_at DATETIME(3),
      lag_ms INT UNSIGNED
    ) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4`);
}

export async function dropBinlogTables(runner: QueryRunner): Promise<void> {
  await runner.query('DROP TABLE IF EXISTS breakwater_binlog_leader');
}
