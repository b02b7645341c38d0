import {
  type DialectName,
  type Queryable,
  queryableOf,
  type SqlSource,
} from '../../stores/database/queryable.js';
import { mysqlTriggers } from './mysql-triggers.js';
import { postgresTriggers } from './postgres-triggers.js';
import type { InstalledTrigger, TriggerDialect } from './trigger.js';

export const TRIGGER_DIALECTS: Record<DialectName, TriggerDialect> = {
  mysql: mysqlTriggers,
  postgres: postgresTriggers,
};

export function readTriggers(database: Queryable): Promise<InstalledTrigger[]> {
  return TRIGGER_DIALECTS[database.dialect].read(database);
}

/**
 * Installs these triggers, and removes Breakwater's other triggers. It is safe to repeat. The new
 * triggers are created before the old ones are dropped, so no change is missed on a table that
 * stays watched. Then it starts a new epoch, because Redis may hold values that changed while a
 * table had no triggers.
 */
export async function replaceTriggers(source: SqlSource, statements: string[]): Promise<void> {
  const database = queryableOf(source);
  await requireOutbox(database);
  await TRIGGER_DIALECTS[database.dialect].replace(database, statements);
}

/** The server accepts a trigger that writes to a missing table. It would record nothing. */
export async function requireOutbox(database: Queryable): Promise<void> {
  const { outboxProbe, migrations } = TRIGGER_DIALECTS[database.dialect];
  if ((await database.query(outboxProbe)).length > 0) return;
  throw new Error(
    "The triggers write to Breakwater's outbox, which is missing or too old. Add " +
      `${migrations.join(' and ')} to your DataSource's migrations, and run them. ` +
      'Or run `npx breakwater setup`.',
  );
}
