import type { Queryable } from '../queryable.js';
import type { Spelling } from './columns.js';

/** What each kind of server can tell about the host's tables. */
export interface Catalog {
  /** Throws, and names the fix, if there is no such table. */
  readTable(database: Queryable, wanted: TableAddress): Promise<StoredTable>;
  /** The columns of every foreign key, in their order within the key. */
  readKeyColumns(database: Queryable): Promise<KeyColumn[]>;
}

/** As a declaration or its entity gives it. */
export interface TableAddress {
  name: string;
  schema?: string;
  database?: string;
}

export interface StoredTable {
  /** On PostgreSQL it is `schema.table`, unless Breakwater's tables are in the same schema. */
  name: string;
  isView: boolean;
  /** The names under which a statement can write it: its own, and those of its partitions. */
  writtenAs: string[];
  columns: StoredColumn[];
  /** Columns by which a trigger can tell the rows of one statement apart. MySQL's need none. */
  rowKey?: string[];
  /** Why triggers on it would miss some writes, and what to do about that. */
  blindSpot?: string;
}

export interface StoredColumn {
  name: string;
  /** `varchar (latin1_swedish_ci)`, for messages. */
  described: string;
  /** Missing if we cannot tell which of its values the database takes as equal. */
  spelling: Spelling | undefined;
  /** An UPDATE may change it without naming it: it is generated, a version, or a time of update. */
  changesByItself: boolean;
}

export interface KeyColumn {
  /** The foreign key's. */
  name: string;
  parent: string;
  child: string;
  childColumn: string;
  parentColumn: string;
  /** Whether the server changes the child's rows when the parent's row is deleted, or updated. */
  onDelete: boolean;
  onUpdate: boolean;
}

export function noSuchTable(name: string, fix = 'Run your migrations first.'): Error {
  return new Error(`watch() names the table ${name}, which the database lacks. ${fix}`);
}

/** These names go into tags, where other characters have a meaning. */
export function isSimple(name: string): boolean {
  return /^[\w$-]+$/.test(name);
}

export function simple(name: string): string {
  if (isSimple(name)) return name;
  throw new Error(`watch() needs names of letters, digits, "_", "$" and "-", and got "${name}".`);
}
