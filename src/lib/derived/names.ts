// What a column's name means at one place in a statement. A wrong guess would give a wrong cover, so
// a name that could mean two things means nothing.
import type { TableName } from '../host/sql/tree.js';
import type { Field } from './facts.js';
import type { ColumnName } from './query.js';

/** `unknown` means that the column may be there, and is not a plain column of a watched table. */
export type Found = Field | 'unknown' | undefined;

/** A table, a view or a subquery in a FROM clause. */
export interface Named {
  alias: string | undefined;
  /** Set for a table that has no alias, and is named with its schema. */
  schema?: TableName['schema'];
  find(column: string): Found;
}

/** What can be seen in the innermost query, then in the one around it, and so on. */
export type Blocks = Named[][];

/** A name with no table in front is not looked for in outer queries, where it may mean an output. */
export function fieldNamed({ schema, table, name }: ColumnName, blocks: Blocks): Field | undefined {
  if (table === undefined) return known(findAmong(blocks[0] ?? [], name));
  // Whether the letter case of an alias counts depends on the server.
  const isAlike = ({ alias }: Named): boolean => alias?.toLowerCase() === table.toLowerCase();
  const [named, ...others] = blocks.find((block) => block.some(isAlike))?.filter(isAlike) ?? [];
  if (named?.alias !== table || others.length > 0) return undefined;
  return schema === undefined || schema === named.schema ? known(named.find(name)) : undefined;
}

export function findAmong(all: Pick<Named, 'find'>[], column: string): Found {
  const found = all.flatMap((one) => one.find(column) ?? []);
  return found.length > 1 ? 'unknown' : found[0];
}

export function known(found: Found): Field | undefined {
  return found === 'unknown' ? undefined : found;
}
