import { Logger } from '@nestjs/common';
import { AddChangeLog1798300000000 } from './add-change-log.migration.js';
import { hasCode } from './mysql-errors.js';
import type { Mysql } from './mysql.js';
import { TURN_WAIT_SECONDS } from './schema-change.js';

const DEADLINE_MS = 2 * TURN_WAIT_SECONDS * 1000;
/** A backup from before the upgrade brings back the old outbox, and leaves the log in place. */
const PROBE = 'SELECT o.tags FROM breakwater_log LEFT JOIN breakwater_outbox o ON FALSE LIMIT 1';
const OUT_OF_DATE = ['ER_NO_SUCH_TABLE', 'ER_BAD_FIELD_ERROR', 'ER_TABLEACCESS_DENIED_ERROR'];

/** An app that was written for release 1 lists only the first migration, and must still boot. */
export async function upgradeTables(mysql: Mysql): Promise<void> {
  if (!(await needsUpgrade(mysql))) return;
  const migration = new AddChangeLog1798300000000();
  try {
    await mysql.withConnection(DEADLINE_MS, (runner) => migration.up(runner));
  } catch (cause) {
    throw new Error(
      `Breakwater's tables are out of date, and it could not change them (${(cause as Error).message}). ` +
        `Add ${migration.name} to your DataSource's migrations and run them. ` +
        'If you have, grant this account SELECT, INSERT and DELETE on breakwater_log.',
      { cause },
    );
  }
  new Logger('Breakwater').log(
    `Brought its tables up to date. Add ${migration.name} to your DataSource's migrations.`,
  );
}

/** An empty log may be one that another instance is creating. The migration waits for it. */
function needsUpgrade(mysql: Mysql): Promise<boolean> {
  return mysql.read(PROBE).then(
    (rows) => rows.length === 0,
    // Any other failure is for the heartbeat to report and to outlast.
    (error: unknown) => OUT_OF_DATE.some((code) => hasCode(error, code)),
  );
}
