import type { StoredColumn } from '../rows/catalog/catalog.js';
import type { PlannedTable } from '../rows/watch-plan.js';

/** One use of a table in a statement. Each alias is one, and so is each reference to a CTE or view. */
export interface Use {
  table: PlannedTable;
  /** A row of this use can matter to the result only if it meets all of these. */
  facts: Fact[];
  /** Whether the statement can read no other columns of it than these. */
  readsOnly(columns: readonly string[]): boolean;
}

/** A condition, with its names looked up and its values filled in. */
export type Fact = { type: 'and' | 'or'; parts: Fact[] } | { type: 'equal'; sides: [Term, Term] };

export type Term = Field | Constant;

export interface Field {
  use: Use;
  column: StoredColumn;
  /**
   * It has come through a LIMIT, an aggregate or the like. Its values are still those of the use's
   * rows, but a condition on it does not say which of those rows matter.
   */
  isSourceOnly?: boolean;
}

export interface Constant {
  value: unknown;
  casts: string[];
}

/** What any condition is that we do not understand. */
export const NO_FACT: Fact = { type: 'and', parts: [] };
const IMPOSSIBLE: Fact = { type: 'or', parts: [] };

export function isField(term: Term): term is Field {
  return 'use' in term;
}

export function equal(left: Term | undefined, right: Term | undefined): Fact {
  if (!left || !right) return NO_FACT;
  const values = [left, right].flatMap((side) => (isField(side) ? [] : [side]));
  if (values.some(({ value }) => value === null)) return IMPOSSIBLE;
  // ORMs write `0 = 1` for an empty list.
  const digits = values.map(({ value, casts }) =>
    casts.length === 0 && ['number', 'bigint'].includes(typeof value) ? String(value) : '',
  );
  return digits.toSorted().join() === '0,1' ? IMPOSSIBLE : { type: 'equal', sides: [left, right] };
}

/** Whether the fact is false wherever an outer join has put NULLs in place of these uses. */
export function needsRowOf(uses: Use[], fact: Fact): boolean {
  if (fact.type === 'equal')
    return fact.sides.some((side) => isField(side) && uses.includes(side.use));
  const needs = (part: Fact): boolean => needsRowOf(uses, part);
  return fact.type === 'and' ? fact.parts.some(needs) : fact.parts.every(needs);
}
