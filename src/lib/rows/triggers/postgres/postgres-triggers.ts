import {
  BREAKPOINT,
  couldNotCreate,
  shortHash,
  type TableLookups,
  type Trigger,
  type TriggerDialect,
} from '../trigger.js';
import { bodyOf, headingOf, valuesIn } from './function-body.js';
import { installSql, replaceSql } from './install-sql.js';
import { readTriggers } from './read-triggers.js';

const INSUFFICIENT_PRIVILEGE = '42501';
const RIGHTS =
  'Use the role that owns the watched tables. It also needs CREATE on the schema of ' +
  "Breakwater's tables, INSERT on breakwater_outbox, and SELECT, INSERT and UPDATE on breakwater_epoch";

const NEW_EPOCH = `INSERT INTO breakwater_epoch VALUES (1, gen_random_uuid())
  ON CONFLICT (id) DO UPDATE SET token = excluded.token`;

export const postgresTriggers: TriggerDialect = {
  // A cascade needs nothing more: PostgreSQL fires the child table's own triggers.
  triggersFor: (tables) => tables.map(triggerOf).toSorted((a, b) => (a.name < b.name ? -1 : 1)),
  read: readTriggers,
  valuesIn,
  outboxProbe: "SELECT 1 WHERE to_regclass('breakwater_outbox') IS NOT NULL",
  migrations: ['SetUpBreakwaterOnPostgres1798500000001'],
  script: (statements) => `${steps(statements).join(`;\n${BREAKPOINT}\n`)};\n`,

  async replace(database, statements) {
    for (const sql of steps(statements)) await database.query(sql).catch(withFix);
  },
};

function triggerOf(table: TableLookups): Trigger {
  const body = bodyOf(table);
  // A name is limited to 63 bytes, and a trigger's name is the function's name plus the event.
  const readable = table.name.replace(/\W/g, '_').slice(0, 25).toLowerCase();
  const role = `${readable}_${shortHash(table.name)}`;
  const name = `breakwater_${role}_${shortHash(body)}`;
  return { name, role, ...headingOf(body), sql: installSql(name, table.name, body) };
}

function steps(statements: string[]): string[] {
  return [replaceSql(statements), NEW_EPOCH];
}

function withFix(cause: Error & { code?: string }): never {
  throw couldNotCreate(cause, cause.code === INSUFFICIENT_PRIVILEGE ? RIGHTS : undefined);
}
