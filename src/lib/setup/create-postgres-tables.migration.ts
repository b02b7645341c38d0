import type { MigrationInterface, QueryRunner } from 'typeorm';
import { POSTGRES_SQL } from '../stores/database/postgres/sql.js';
import { FIRST_TABLES, POSTGRES_TABLES } from '../stores/database/postgres/tables.js';
import { dataSourceOf, queryableOf } from '../stores/database/queryable.js';

/** Keep it if your DataSource lists it already. A new app needs only the migration below. */
export class CreateBreakwaterPostgresTables1798500000000 implements MigrationInterface {
  readonly name = 'CreateBreakwaterPostgresTables1798500000000';

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(FIRST_TABLES);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`DROP TABLE ${POSTGRES_SQL.tables}`);
  }
}

/**
 * The library's own tables on PostgreSQL, in the DataSource's `schema` unless they exist already.
 * List it among the `migrations` of your DataSource.
 */
export class SetUpBreakwaterOnPostgres1798500000001 implements MigrationInterface {
  readonly name = 'SetUpBreakwaterOnPostgres1798500000001';

  async up(runner: QueryRunner): Promise<void> {
    await queryableOf(runner).query(POSTGRES_TABLES);
  }

  async down(runner: QueryRunner): Promise<void> {
    const database = queryableOf(runner);
    const [{ home }] = (await database.query(
      "SELECT relnamespace::regnamespace::text AS home FROM pg_class WHERE oid = 'breakwater_log'::regclass",
    )) as [{ home: string }];
    await database.query(`DROP FUNCTION IF EXISTS ${home}.breakwater_skip_dump() CASCADE`);
    // If the earlier migration made the tables, it is the one that drops them.
    const isEarlier = (one: unknown): boolean =>
      one instanceof CreateBreakwaterPostgresTables1798500000000;
    if (dataSourceOf(runner)?.migrations.some(isEarlier)) return;
    await database.query(`DROP TABLE ${POSTGRES_SQL.tables}`);
  }
}
