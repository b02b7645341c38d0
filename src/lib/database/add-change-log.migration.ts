import type { MigrationInterface, QueryRunner } from 'typeorm';
import { createBinlogTables, dropBinlogTables } from './binlog-tables.js';

/** List it after `CreateBreakwaterTables1766620800000`, among the `migrations` of your DataSource. */
export class AddChangeLog1798300000000 implements MigrationInterface {
  readonly name = 'AddChangeLog1798300000000';

  // MySQL commits each step at once, so a run that was cut short must be able to start again.
  async up(runner: QueryRunner): Promise<void> {
    await createBinlogTables(runner);
  }

  async down(runner: QueryRunner): Promise<void> {
    await dropBinlogTables(runner);
  }
}
