import type { MigrationInterface, QueryRunner } from 'typeorm';

/** The library's own tables. List it among the `migrations` of your DataSource. */
export class CreateBreakwaterTables1766620800000 implements MigrationInterface {
  readonly name = 'CreateBreakwaterTables1766620800000';

  // MySQL commits each CREATE at once, so a run that was cut short must be able to start again.
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE IF NOT EXISTS breakwater_outbox (
        id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
        created_at DATETIME(3) NOT NULL,
        changes MEDIUMTEXT NOT NULL
      ) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4`);
    await runner.query(`
      CREATE TABLE IF NOT EXISTS breakwater_epoch (
        id TINYINT UNSIGNED NOT NULL PRIMARY KEY,
        token VARCHAR(36) NOT NULL,
        redis_identity VARCHAR(64) NOT NULL
      ) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4`);
    await runner.query(`
      CREATE TABLE IF NOT EXISTS breakwater_instances (
        id VARCHAR(36) NOT NULL PRIMARY KEY,
        seen_at DATETIME(3) NOT NULL,
        watching BOOLEAN NOT NULL DEFAULT FALSE,
        report MEDIUMTEXT
      ) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4`);
    await runner.query(`
      CREATE TABLE IF NOT EXISTS breakwater_binlog (
        feed VARCHAR(40) NOT NULL PRIMARY KEY,
        server VARCHAR(40) NOT NULL,
        file VARCHAR(255) NOT NULL,
        position BIGINT UNSIGNED NOT NULL
      ) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4`);
    await runner.query(`INSERT IGNORE INTO breakwater_epoch VALUES (1, UUID(), '')`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(
      'DROP TABLE breakwater_outbox, breakwater_epoch, breakwater_instances, breakwater_binlog',
    );
  }
}
