import type { Queryable } from '../../stores/database/queryable.js';
import { CATALOGS } from './table.js';

/**
 * A foreign key that makes the server change child rows by itself. MySQL fires no trigger for those
 * rows.
 */
export interface Cascade {
  name: string;
  parent: string;
  child: string;
  /** The child's columns, each with the parent's column that it refers to. */
  columns: [child: string, parent: string][];
  onDelete: boolean;
  onUpdate: boolean;
}

/** Every cascade in the database, in an order that does not depend on the server. */
export async function readCascades(database: Queryable): Promise<Cascade[]> {
  const cascades = new Map<string, Cascade>();
  for (const row of await CATALOGS[database.dialect].readKeyColumns(database)) {
    const { name, parent, child, onDelete, onUpdate } = row;
    if (!onDelete && !onUpdate) continue;
    const id = `${child}.${name}`;
    const cascade = cascades.get(id) ?? { name, parent, child, columns: [], onDelete, onUpdate };
    cascade.columns.push([row.childColumn, row.parentColumn]);
    cascades.set(id, cascade);
  }
  const order = ({ child, columns }: Cascade): string => `${child} ${columns.join(' ')}`;
  return [...cascades.values()].toSorted((a, b) => (order(a) < order(b) ? -1 : 1));
}

/** The tables that a change to `table` may reach, through one cascade or several in a row. */
export function tablesBelow(table: string, cascades: Cascade[]): string[] {
  const childrenOf = (name: string): string[] =>
    cascades.filter(({ parent }) => parent === name).map(({ child }) => child);
  const reached = new Set(childrenOf(table));
  // A Set's iterator also visits what is added on the way.
  for (const name of reached) for (const child of childrenOf(name)) reached.add(child);
  return [...reached];
}

/** On MySQL, the tables of other databases whose changes may reach `table`. */
export function foreignParentsOf(table: string, cascades: Cascade[]): string[] {
  const foreign = new Set(cascades.map(({ parent }) => parent).filter(isInOtherDatabase));
  return [...foreign].filter((parent) => tablesBelow(parent, cascades).includes(table));
}

export function isInOtherDatabase(parent: string): boolean {
  return parent.includes('.');
}

/** The tables whose changes cascade straight to `table`. */
export function parentsOf(table: string, cascades: Cascade[]): string[] {
  return [...new Set(cascades.flatMap(({ parent, child }) => (child === table ? parent : [])))];
}
