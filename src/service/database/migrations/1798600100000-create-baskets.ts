import type { MigrationInterface, QueryRunner } from 'typeorm';

export class CreateBaskets1798600100000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE IF NOT EXISTS baskets (
        id           CHAR(36) CHARACTER SET ascii NOT NULL PRIMARY KEY,
        items        JSON NOT NULL,
        created_at   DATETIME(3) NOT NULL DEFAULT (UTC_TIMESTAMP(3)),
        cancelled_at DATETIME(3) NULL,
        KEY baskets_age (created_at)
      ) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE baskets');
  }
}
