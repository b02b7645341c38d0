import type { MigrationInterface, QueryRunner } from 'typeorm';

export class CreateProducts1766620700000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    // The collation is spelt out because MySQL's and MariaDB's defaults differ, and it decides
    // which SKUs are the same. UTC_TIMESTAMP is right whatever the zone of a session opened by hand.
    await runner.query(`
      CREATE TABLE IF NOT EXISTS products (
        id          BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
        sku         VARCHAR(64) NOT NULL,
        name        VARCHAR(255) NOT NULL,
        description TEXT NULL,
        category    VARCHAR(100) NULL,
        price       DECIMAL(12, 2) NOT NULL,
        currency    CHAR(3) NOT NULL DEFAULT 'USD',
        stock       INT UNSIGNED NOT NULL DEFAULT 0,
        images      JSON NULL,
        status      ENUM('active', 'archived') NOT NULL DEFAULT 'active',
        version     INT UNSIGNED NOT NULL DEFAULT 1,
        created_at  DATETIME(3) NOT NULL DEFAULT (UTC_TIMESTAMP(3)),
        updated_at  DATETIME(3) NOT NULL DEFAULT (UTC_TIMESTAMP(3)),
        UNIQUE KEY products_sku (sku),
        KEY products_ids (id),
        CONSTRAINT products_images_list CHECK (JSON_TYPE(images) = 'ARRAY')
      ) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE products');
  }
}
