import { hash } from 'node:crypto';
import type { Queryable } from '../../stores/database/queryable.js';
import type { Cascade } from '../catalog/cascades.js';
import type { StoredTable } from '../catalog/catalog.js';
import type { Column } from '../catalog/table.js';

/** A statement that changes more rows of one table than this records the table's wide tag. */
export const MAX_ROWS_PER_STATEMENT = 500;

/** One way to find a table's rows: by a column's value, or all of them. */
export interface Selector {
  name: string;
  column?: Column;
  /** An UPDATE counts only if it changes one of these. */
  when?: Column[];
}

export interface TableSelectors extends Pick<StoredTable, 'name' | 'rowKey' | 'isPartitioned'> {
  selectors: Selector[];
  /** Whether a parent's trigger may read this table. */
  exactCascades?: boolean;
  /** Whether every UPDATE must be recorded, because a declaration has no `onlyWhenChanged`. */
  everyUpdateCounts?: boolean;
}

/**
 * On MySQL, one trigger. On PostgreSQL, one function with all the triggers that call it.
 *
 * Its name is `breakwater_<role>_<hash of its SQL>`. The role says which changes it records, and
 * stays the same when the declarations change. So the boot need not compare bodies.
 */
export interface Trigger {
  name: string;
  role: string;
  table: string;
  /** The watched table whose changes it records, if that is not the table that it is on. */
  cascadesTo?: string;
  /** If given, it records nothing for an UPDATE that changes none of these columns. */
  onlyWhenChanged?: string[];
  /** One statement, which installs it. */
  sql: string;
}

export interface InstalledTrigger extends Trigger {
  /** If the trigger now misses some writes, a sentence that says why. */
  flaw?: string;
  /** Its table is gone, and only its function is left. */
  isOrphan?: boolean;
  /** The table whose rows it reads before a cascade, for `exactCascades`. */
  readsChildren?: string;
}

/** A column whose value a trigger records. */
export interface RecordedValue {
  column: string;
  /** How the trigger refers to the column. */
  reference: string;
  /** The expression that turns it into text. */
  sql: string;
}

/** The groups of `pattern` are a value's `sql`, its `reference` and its `column`. */
export function valuesMatching(trigger: string, pattern: RegExp): RecordedValue[] {
  return Array.from(trigger.matchAll(pattern), ([, sql, reference, column]) => ({
    sql: sql!,
    reference: reference!,
    column: column!,
  }));
}

/** What differs between the servers. `statements` are the `sql` of the triggers that are wanted. */
export interface TriggerDialect {
  triggersFor(tables: TableSelectors[], cascades: Cascade[]): Trigger[];
  read(database: Queryable): Promise<InstalledTrigger[]>;
  /** Takes the `sql` of a trigger. */
  valuesIn(sql: string): RecordedValue[];
  /** The names of the selectors that this `sql` records. */
  selectorsIn(sql: string): string[];
  /** A query that gives a row if the outbox is there, in the form that triggers need. */
  outboxProbe: string;
  /** The names of the TypeORM migrations that create Breakwater's tables, oldest first. */
  migrations: string[];
  /** Installs these triggers, removes our other triggers, and starts a new epoch. */
  replace(database: Queryable, statements: string[]): Promise<void>;
  /**
   * The steps of `replace`, as an SQL script. `delimiter` asks for the form that the mysql client
   * needs. It begins with the statements in `first`.
   */
  script(statements: string[], installed: Trigger[], delimiter: boolean, first: string[]): string;
}

/**
 * Drizzle splits a migration at these marks, and sends the parts one by one. Other tools read the
 * mark as a comment.
 */
export const BREAKPOINT = '--> statement-breakpoint';

export const indent = (lines: string[]): string[] => lines.map((line) => `  ${line}`);
export const shortHash = (text: string): string => hash('sha256', text).slice(0, 8);

/** Returns undefined for a name that is not one of ours. */
export function roleOf(name: string): string | undefined {
  return /^breakwater_(\w+_[\da-f]{8})_[\da-f]{8}$/.exec(name)?.[1];
}

/**
 * The first line of a trigger's SQL, which holds its name and its table. We compare both, because a
 * renamed table keeps its triggers.
 */
export function headOf(sql: string): string {
  return sql.split('\n', 1)[0]!.trim();
}

export function nameOf(sql: string): string {
  const [name] = /\bbreakwater_\w+/.exec(headOf(sql)) ?? [];
  if (name) return name;
  throw new Error(`\`breakwater triggers\` did not generate this statement: ${headOf(sql)}`);
}

/** What the outbox holds when any row of the table may have changed, as an SQL string. */
export function wideJson(table: string): string {
  return `'["@${table.toLowerCase()}"]'`;
}

export function couldNotCreate(cause: Error, fix: string | undefined): Error {
  if (!fix) return cause;
  return new Error(`Could not create a trigger (${cause.message}). ${fix}.`, { cause });
}
