export type Sql = [text: string, parameters?: unknown[]];

/** One row of the log. After a restore a position is used again, but never with the same token. */
export interface LogPosition {
  position: number;
  token: string;
}

export interface OutboxIdentity {
  id: string;
  /** After a restore an id is used again, so a row is known by its id and this time together. */
  createdAt: string;
}

/** The outbox rows to leave out: those that are about nothing but these tables and caches. */
export interface Skipped {
  /** In lower case. A trigger's row starts with `{"table"`, and its next string is the name. */
  tables: string[];
  /** In `changes`, each name follows the word `"cache"`. */
  caches: string[];
  /** A regular expression that finds, in a list of tags, one that is about anything else. */
  otherTag: string;
}

export interface CheckIn {
  id: string;
  /** Whether this instance is asking the others for their reports. */
  watching: boolean;
  report: string | null;
  /** How far in the future the row is dated. */
  aheadMs: number;
}

/** The statements on Breakwater's own tables. `ChangeTables` and `InstanceTable` explain each. */
export interface OwnSql {
  /** The tables, for a FROM clause. */
  readonly tables: string;
  /** Gives the `name` of each table whose policies may hide a row. MySQL has no policies. */
  readonly hiddenTables?: string;

  /** The new row's id is the insert id on MySQL, and the returned `id` column on PostgreSQL. */
  addToOutbox(changes: string, tags: string | undefined): Sql;
  /**
   * Gives `source`, `number`, `label`, `ageUs`, `changes` and `tags`. In the row about the server,
   * `tags` is 'read-only', 'row-security' or NULL.
   */
  snapshot(fromPosition: number, logRows: number, outboxRows: number, skipped?: Skipped): Sql;
  appendToLog(previous: LogPosition, token: string, tags: string): Sql;
  removeFromOutbox(rows: OutboxIdentity[], logged: LogPosition): Sql;
  pruneLog(kept: LogPosition): Sql;
  /** Gives an empty log a first row, for the next one to follow. */
  startLog(token: string): Sql;
  changeEpoch(token: string): Sql;
  /** Like `changeEpoch`, but it also puts the row back if it is missing. */
  replaceEpoch(token: string): Sql;

  checkIn(row: CheckIn): Sql;
  /** Gives `live`, `watchers` and `ownAgeUs`. */
  countInstances(id: string): Sql;
  /** Gives `id`, `ageUs` and `report`. */
  otherInstances(id: string): Sql;
  leave(id: string): Sql;
}
