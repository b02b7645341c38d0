import type { MigrationInterface, QueryRunner } from 'typeorm';

export class CreateDeductionReceipts1766620900000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE IF NOT EXISTS deduction_receipts (
        client          VARCHAR(64) NOT NULL,
        idempotency_key VARCHAR(255) NOT NULL,
        product_id      BIGINT UNSIGNED NOT NULL,
        quantity        INT UNSIGNED NOT NULL,
        outcome         JSON NULL,
        created_at      DATETIME(3) NOT NULL DEFAULT (UTC_TIMESTAMP(3)),
        PRIMARY KEY (client, idempotency_key),
        KEY deduction_receipts_age (created_at)
      ) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE deduction_receipts');
  }
}
