import type { MigrationInterface, QueryRunner } from 'typeorm';
import { newToken } from '../stores/database/change-tables.js';
import { MYSQL_SQL } from '../stores/database/mysql/sql.js';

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

/** What the two migrations come to, for a script that may run where they have run already. */
export const MYSQL_TABLES = [
  ...Object.entries({
    outbox: `id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY, created_at DATETIME(3) NOT NULL,
  changes MEDIUMTEXT NOT NULL, tags MEDIUMTEXT /*!80023 INVISIBLE */ /*M! INVISIBLE */`,
    log: `position BIGINT UNSIGNED NOT NULL PRIMARY KEY, token VARCHAR(16) NOT NULL,
  created_at DATETIME(3) NOT NULL, tags MEDIUMTEXT NOT NULL`,
    epoch: `id TINYINT UNSIGNED NOT NULL PRIMARY KEY, token VARCHAR(36) NOT NULL, unused VARCHAR(64) NOT NULL`,
    instances: `id VARCHAR(36) NOT NULL PRIMARY KEY, seen_at DATETIME(3) NOT NULL,
  watching BOOLEAN NOT NULL DEFAULT FALSE, report MEDIUMTEXT`,
    binlog: `feed VARCHAR(40) NOT NULL PRIMARY KEY, server VARCHAR(40) NOT NULL, file VARCHAR(255) NOT NULL,
  position BIGINT UNSIGNED NOT NULL`,
    binlog_leader: `feed VARCHAR(40) NOT NULL PRIMARY KEY, holder VARCHAR(36), renewed_at DATETIME(3) NOT NULL,
  proved_at DATETIME(3), lag_ms INT UNSIGNED`,
  }).map(
    ([name, columns]) =>
      `CREATE TABLE IF NOT EXISTS breakwater_${name} (\n  ${columns}\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4`,
  ),
  MYSQL_SQL.startLog('')[0].replace('?', 'LEFT(UUID(), 13)'),
];

const END_EPOCH = `UPDATE breakwater_epoch SET token = UUID(), unused = ''`;

/**
 * List it after `CreateBreakwaterTables1766620800000`, among the `migrations` of your DataSource.
 * MySQL commits each step at once, so a run that was cut short can start again.
 */
export class AddChangeLog1798300000000 implements MigrationInterface {
  readonly name = 'AddChangeLog1798300000000';

  up(runner: QueryRunner): Promise<void> {
    return changeSchema(runner, async () => {
      // The leader's saved position is not in this table, but in `breakwater_binlog`.
      await runner.query(`
        CREATE TABLE IF NOT EXISTS breakwater_binlog_leader (
          feed VARCHAR(40) NOT NULL PRIMARY KEY,
          holder VARCHAR(36),
          renewed_at DATETIME(3) NOT NULL,
          proved_at DATETIME(3),
          lag_ms INT UNSIGNED
        ) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4`);
      if (!(await hasColumn(runner, 'breakwater_outbox', 'tags'))) {
        // The column is invisible where the server supports that, so that an INSERT without a
        // column list still works.
        await runner.query(
          'ALTER TABLE breakwater_outbox ADD tags MEDIUMTEXT /*!80023 INVISIBLE */ /*M! INVISIBLE */',
        );
      }
      // The heartbeat that used this column deleted outbox rows without logging them. The new name
      // makes that heartbeat fail, if an instance still runs it.
      if (await hasColumn(runner, 'breakwater_epoch', 'redis_identity')) {
        // A restored backup may have brought back an epoch that copies in Redis still carry.
        await runner.query(`UPDATE breakwater_epoch SET token = UUID(), redis_identity = ''`);
        await runner.query(
          'ALTER TABLE breakwater_epoch CHANGE redis_identity unused VARCHAR(64) NOT NULL',
        );
      }
      if (!(await hasColumn(runner, 'breakwater_log', 'position'))) {
        // Such a heartbeat may be under way. It deletes outbox rows only while its epoch is
        // current, so a new epoch stops it.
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
      // Drop the log first, so that running instances stop moving outbox rows.
      await runner.query('DROP TABLE IF EXISTS breakwater_log');
      await runner.query('DROP TABLE IF EXISTS breakwater_binlog_leader');
      if (await hasColumn(runner, 'breakwater_outbox', 'tags')) {
        await runner.query('ALTER TABLE breakwater_outbox DROP tags');
      }
      if (!(await hasColumn(runner, 'breakwater_epoch', 'unused'))) return;
      // Redis may still hold entries from before `up`, which no write has deleted since.
      await runner.query(END_EPOCH);
      await runner.query(
        'ALTER TABLE breakwater_epoch CHANGE unused redis_identity VARCHAR(64) NOT NULL',
      );
    });
  }
}

/**
 * Kept short, because while an ALTER waits for another client's transaction, every write to its
 * table waits too.
 */
const TABLE_WAIT_SECONDS = 5;
export const TURN_WAIT_SECONDS = 30;
/**
 * Lock names are shared by all the databases of a server, and are limited to 64 characters. So the
 * name is a hash that includes the database's name.
 */
const LOCK = `SHA2(CONCAT('breakwater ', DATABASE()), 224)`;

/** Changes the library's tables, one instance at a time. A crash frees the lock. */
export async function changeSchema(runner: QueryRunner, steps: () => Promise<void>): Promise<void> {
  const [{ held, tableWait }] = await runner.query(
    `SELECT GET_LOCK(${LOCK}, ?) AS held, @@lock_wait_timeout AS tableWait`,
    [TURN_WAIT_SECONDS],
  );
  if (Number(held) !== 1) {
    throw new Error(`Another instance has been changing the tables for ${TURN_WAIT_SECONDS} s`);
  }
  try {
    await runner.query('SET lock_wait_timeout = ?', [TABLE_WAIT_SECONDS]);
    await steps();
    // For a server whose default is autocommit=0.
    await runner.query('COMMIT');
  } finally {
    await runner.query('SET lock_wait_timeout = ?', [Number(tableWait)]);
    await runner.query(`DO RELEASE_LOCK(${LOCK})`);
  }
}

async function hasColumn(runner: QueryRunner, table: string, column: string): Promise<boolean> {
  const rows: unknown[] = await runner.query(
    `SELECT 1 FROM information_schema.COLUMNS
     WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ? AND COLUMN_NAME = ?`,
    [table, column],
  );
  return rows.length > 0;
}
