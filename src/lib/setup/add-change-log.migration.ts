import type { MigrationInterface, QueryRunner } from 'typeorm';
import { createBinlogTables, dropBinlogTables } from '../stores/database/mysql/binlog-tables.js';
import { newToken } from '../stores/database/change-tables.js';
import { changeSchema, hasColumn } from '../stores/database/mysql/schema-change.js';
import { MYSQL_SQL } from '../stores/database/mysql/sql.js';

const END_EPOCH = `UPDATE breakwater_epoch SET token = UUID(), unused = ''`;

/**
 * List it after `CreateBreakwaterTables1766620800000`, among the `migrations` of your DataSource.
 * MySQL commits each step at once, so a run that was cut short can start again.
 */
export class AddChangeLog1798300000000 implements MigrationInterface {
  readonly name = 'AddChangeLog1798300000000';

  up(runner: QueryRunner): Promise<void> {
    return changeSchema(runner, async () => {
      await createBinlogTables(runner);
      if (!(await hasColumn(runner, 'breakwater_outbox', 'tags'))) {
        // The column is invisible where the server supports that, so that an INSERT without a
        // column list still works.
        await runner.query(
          'ALTER TABLE breakwater_outbox ADD tags MEDIUMTEXT /*!80023 INVISIBLE */ /*M! INVISIBLE */',
        );
      }
      // Release 1 deletes outbox rows without logging them, so its heartbeat has to stop. Renaming
      // this column makes that heartbeat fail. We cannot drop the column, because release 1
      // replaces the row with three values and no column list.
      if (await hasColumn(runner, 'breakwater_epoch', 'redis_identity')) {
        // A restored backup may have brought back an epoch that copies in Redis still carry.
        await runner.query(`UPDATE breakwater_epoch SET token = UUID(), redis_identity = ''`);
        await runner.query(
          'ALTER TABLE breakwater_epoch CHANGE redis_identity unused VARCHAR(64) NOT NULL',
        );
      }
      if (!(await hasColumn(runner, 'breakwater_log', 'position'))) {
        // A heartbeat of release 1 may still be running. It deletes outbox rows only while its
        // epoch is current, so a new epoch stops it.
        await runner.query(END_EPOCH);
        await runner.query(`
          CREATE TABLE breakwater_log (
            position BIGINT UNSIGNED NOT NULL PRIMARY KEY,
            token VARCHAR(16) NOT NULL,
            created_at DATETIME(3) NOT NULL,
            tags MEDIUMTEXT NOT NULL
          ) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4`);
      }
      await runner.query(...MYSQL_SQL.startLog(newToken()));
    });
  }

  down(runner: QueryRunner): Promise<void> {
    return changeSchema(runner, async () => {
      // Drop the log first, so that this release stops moving outbox rows before release 1 relies
      // on them.
      await runner.query('DROP TABLE IF EXISTS breakwater_log');
      await dropBinlogTables(runner);
      if (await hasColumn(runner, 'breakwater_outbox', 'tags')) {
        await runner.query('ALTER TABLE breakwater_outbox DROP tags');
      }
      if (!(await hasColumn(runner, 'breakwater_epoch', 'unused'))) return;
      // Since the upgrade, no write has deleted release 1's entries from Redis. A new epoch keeps
      // release 1 from serving them.
      await runner.query(END_EPOCH);
      await runner.query(
        'ALTER TABLE breakwater_epoch CHANGE unused redis_identity VARCHAR(64) NOT NULL',
      );
    });
  }
}
