import { Logger } from '@nestjs/common';
import type { QueryRunner } from 'typeorm';
import type { Connection } from '../stores/database/adapter.js';
import { Database, DIALECTS } from '../stores/database/database.js';
import { hasCode } from '../stores/database/errors.js';
import type { DatabaseSource, Queryable } from '../stores/database/queryable.js';
import { readUnwantedGrants, type UnwantedGrant } from './default-grants.js';
import {
  AddChangeLog1798300000000,
  changeSchema,
  CreateBreakwaterTables1766620800000,
  TURN_WAIT_SECONDS,
} from './mysql.migrations.js';
import { POSTGRES_TABLES } from './postgres.migrations.js';

const DEADLINE_MS = 2 * TURN_WAIT_SECONDS * 1000;
/**
 * Checks both tables, because restoring a backup from before the log's migration brings back the
 * old outbox, but leaves the log in place.
 */
const PROBE = 'SELECT o.tags FROM breakwater_log LEFT JOIN breakwater_outbox o ON FALSE LIMIT 1';
const OUT_OF_DATE = ['ER_NO_SUCH_TABLE', 'ER_BAD_FIELD_ERROR', 'ER_TABLEACCESS_DENIED_ERROR'];

/**
 * Two `CREATE TABLE IF NOT EXISTS` at the same time would collide. The lock is released after the
 * last statement that is sent in the same message.
 */
const TAKE_TURN = "SELECT pg_advisory_xact_lock(hashtext('breakwater tables'));";

/**
 * Creates Breakwater's tables, or brings them up to date. It is safe to repeat, and to run from
 * several instances at once.
 */
export async function createBreakwaterTables(source: DatabaseSource): Promise<void> {
  const database = new Database(source);
  await database.findHome();
  await database.lend(DEADLINE_MS, async (connection) => {
    if (connection.dialect === 'postgres')
      return connection.query(TAKE_TURN + database.inHome(POSTGRES_TABLES));
    const runner = asRunner(connection);
    // If the tables were dropped, the triggers of open transactions still lock the outbox's name.
    await changeSchema(runner, () => new CreateBreakwaterTables1766620800000().up(runner));
    return new AddChangeLog1798300000000().up(runner);
  });
  if (database.dialect === 'postgres') await revokeDefaultGrants(database);
}

/** Gives what is wrong with Breakwater's own tables, each with its fix. */
export async function checkOwnTables(database: Queryable): Promise<string[]> {
  try {
    await database.query(`SELECT 1 FROM ${DIALECTS[database.dialect].sql.tables} LIMIT 0`);
    await database.query(PROBE);
  } catch (error) {
    if (![...OUT_OF_DATE, '42P01', '42501'].some((code) => hasCode(error, code))) throw error;
    return [
      `Breakwater's tables are missing, out of date or closed to this account (${(error as Error).message}). ` +
        'Run your migrations, or `npx breakwater setup`.',
    ];
  }
  const unwanted = database.dialect === 'postgres' ? await readUnwantedGrants(database) : [];
  return unwanted.length > 0 ? [describeGrants(unwanted)] : [];
}

/** Only the tables' owner may revoke. Any other role logs what the owner should run. */
async function revokeDefaultGrants(database: Database): Promise<void> {
  const unwanted = await readUnwantedGrants(database.reader);
  if (unwanted.length === 0) return;
  const logger = new Logger('Breakwater');
  if (!unwanted.every(({ isAllowed }) => isAllowed)) return logger.warn(describeGrants(unwanted));
  const statements = unwanted.map(({ statement }) => statement).join('; ');
  await database.lendUnheard(DEADLINE_MS, (connection) => connection.query(TAKE_TURN + statements));
  logger.log(`Took the schema's default grants off its tables: ${statements}`);
}

function describeGrants(unwanted: UnwantedGrant[]): string {
  return (
    "Breakwater's tables have taken the schema's default grants, so other roles can use them. " +
    'As their owner, run `npx breakwater tables`, or this SQL: ' +
    unwanted.map(({ statement }) => `${statement};`).join(' ')
  );
}

/**
 * Missing or outdated tables do not stop the boot, because the app may be about to run its
 * migrations. Until then the heartbeat fails, so nothing is served from the cache.
 */
export async function prepareTables(database: Database): Promise<void> {
  const { dataSource } = database.adapter;
  if (dataSource && !dataSource.isInitialized) {
    throw new Error(
      'The DataSource is not connected. Await its initialize() before the app starts.',
    );
  }
  const { tables } = database.server.sql;
  try {
    await database.findHome();
    await database.reader.query(`SELECT 1 FROM ${tables} LIMIT 0`);
  } catch (error) {
    // The heartbeat reports any other failure, and retries.
    if (hasCode(error, 'ER_NO_SUCH_TABLE') || hasCode(error, '42P01')) {
      return new Logger('Breakwater').warn(
        `Nothing is cached while a table of Breakwater's is missing (${tables}). Run your migrations, or \`npx breakwater setup TABLE…\` with the tables that you read.`,
      );
    }
  }
  await upgradeTables(database);
}

/** On MySQL, the boot runs the log's migration if the app has not, as after a restore. */
async function upgradeTables(database: Database): Promise<void> {
  if (database.dialect === 'postgres') {
    // A migration made the tables with whatever grants the schema gives.
    return revokeDefaultGrants(database).catch((error: Error) =>
      new Logger('Breakwater').warn(`Could not check the grants on its tables: ${error.message}`),
    );
  }
  if (!(await needsUpgrade(database))) return;
  const migration = new AddChangeLog1798300000000();
  try {
    await database.lendUnheard(DEADLINE_MS, (connection) => migration.up(asRunner(connection)));
  } catch (cause) {
    return new Logger('Breakwater').warn(
      `Nothing is cached, and writes through Transactions fail, because Breakwater's tables are out of date, and it could not change them (${(cause as Error).message}). ` +
        `Add ${migration.name} to your DataSource's migrations and run them. ` +
        'If you have, grant this account SELECT, INSERT and DELETE on breakwater_log.',
    );
  }
  new Logger('Breakwater').log(
    `Brought its tables up to date. Add ${migration.name} to your DataSource's migrations.`,
  );
}

/**
 * An empty log may mean that another instance is still creating it. Running the migration then
 * waits for that instance.
 */
function needsUpgrade(database: Database): Promise<boolean> {
  return database.reader.query(PROBE).then(
    (rows) => rows.length === 0,
    // Any other failure does not stop the boot. The heartbeat reports it, and retries.
    (error: unknown) => OUT_OF_DATE.some((code) => hasCode(error, code)),
  );
}

/** The migrations call nothing but `query`, so they run without TypeORM too. */
function asRunner(connection: Connection): QueryRunner {
  return connection as unknown as QueryRunner;
}
