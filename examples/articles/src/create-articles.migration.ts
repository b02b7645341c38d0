import type { MigrationInterface, QueryRunner } from 'typeorm';

export class CreateArticles1700000000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE articles (
        slug VARCHAR(100) PRIMARY KEY,
        title VARCHAR(200) NOT NULL,
        editorNote VARCHAR(200) NOT NULL DEFAULT ''
      ) CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE articles');
  }
}
