import type { MigrationInterface, QueryRunner } from 'typeorm';
import { POSTGRES_SQL } from './postgres/sql.js';
import { POSTGRES_TABLES } from './postgres/tables.js';

/** The library's own tables on PostgreSQL. List it among the `migrations` of your DataSource. */
export class CreateBreakwaterPostgresTables1798500000000 implements MigrationInterface {
  readonly name = 'CreateBreakwaterPostgresTables1798500000000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(POSTGRES_TABLES);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`DROP TABLE ${POSTGRES_SQL.tables}`);
  }
}
