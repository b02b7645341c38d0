import type { Queryable } from '../../stores/database/queryable.js';
import type { Spelling } from './spelling.js';

/** What each kind of server can tell about the host's tables. */
export interface Catalog {
  /** Throws, and names the fix, if there is no such table. */
  readTable(database: Queryable, wanted: TableAddress): Promise<StoredTable>;
  /** The columns of every foreign key, in their order within the key. */
  readKeyColumns(database: Queryable): Promise<KeyColumn[]>;
  /** The tables that a bare name can mean, without views and partitions. */
  listTables(database: Queryable): Promise<string[]>;
  factReader(database: Queryable): FactReader;
}

/** Reads what a fingerprint is made of. It runs more than once a second, so it must be cheap. */
export interface FactReader {
  read(wanted: TableAddress[]): Promise<SchemaFacts>;
}

/** Texts in no order, which are only good for comparing with those of an earlier read. */
export interface SchemaFacts {
  /**
   * For each wanted table that exists, by its stored name: all that decides whether its triggers
   * see every change, and all that shows a change which they did not see.
   */
  tables: Map<string, string[]>;
  /** The definitions of all views. */
  views: string[];
}

/** A table's name, as a declaration or its entity gives it. */
export interface TableAddress {
  name: string;
  schema?: string;
  database?: string;
}

export interface StoredTable {
  /** On PostgreSQL it is `schema.table`, unless Breakwater's tables are in the same schema. */
  name: string;
  /** Its name with quotes, for a statement of ours. */
  inSql: string;
  isView: boolean;
  /** The names under which a statement can write it: its own, and those of its partitions. */
  writtenAs: string[];
  columns: StoredColumn[];
  /**
   * The columns that identify a row, so that a PostgreSQL trigger can tell the rows of one
   * statement apart. MySQL's triggers run once for each row, and do not need them.
   */
  rowKey?: string[];
  /** If triggers on this table would miss some writes, a message that says why and what to do. */
  blindSpot?: string;
  hasRowSecurity?: boolean;
  /** On MySQL, the table's engine if that has no transactions. */
  engineWithoutTransactions?: string;
  /** On PostgreSQL, whether an UPDATE can move a row from one partition to another. */
  isPartitioned?: boolean;
}

export interface StoredColumn {
  name: string;
  /** `varchar (latin1_swedish_ci)`, for messages. */
  described: string;
  /** Undefined if we cannot tell which of the column's values the database treats as equal. */
  spelling: Spelling | undefined;
  /**
   * `unique` if it is a key by itself. `other` if it is part of a unique key, or the first column of
   * an index.
   */
  key?: 'unique' | 'foreign' | 'other';
  /** An UPDATE may change it without naming it: it is generated, a version, or a time of update. */
  changesByItself: boolean;
}

export interface KeyColumn {
  /** The name of the foreign key. */
  name: string;
  /** On MySQL it is `database.table` if the parent is in another database. */
  parent: string;
  child: string;
  childColumn: string;
  parentColumn: string;
  /** Whether the server changes the child's rows when the parent's row is deleted, or updated. */
  onDelete: boolean;
  onUpdate: boolean;
}

/** The schema lacks a table or a column. A migration that has not run yet may add it. */
export class NotInSchema extends Error {}

export function noSuchTable(name: string, fix = 'Run your migrations first.'): Error {
  return new NotInSchema(`The database has no table ${name}. ${fix}`);
}

/** Table and column names go into tags, where other characters have a special meaning. */
export function isSimple(name: string): boolean {
  return /^[\w$-]+$/.test(name);
}

export function simple(name: string): string {
  if (isSimple(name)) return name;
  throw new Error(
    `A watched table needs names of letters, digits, "_", "$" and "-", and not "${name}".`,
  );
}
