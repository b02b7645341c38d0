export type Boundary = 'begin' | 'commit' | 'rollback';

/** MariaDB's `BEGIN NOT ATOMIC` starts a block, and so does a BEGIN with statements behind it. */
const BEGINS = /^\s*(START\s+TRANSACTION|BEGIN)\b[^;]*;?\s*$/i;
const COMMITS = /^\s*(COMMIT|END)\b/i;
const ROLLS_BACK = /^\s*(ROLLBACK|ABORT)(\s+WORK|\s+TRANSACTION)?\s*;?\s*$/i;

/** Tells a statement that opens or ends a transaction. Savepoints do neither. */
export function boundaryOf(sql: string): Boundary | undefined {
  if (BEGINS.test(sql)) return 'begin';
  if (COMMITS.test(sql)) return 'commit';
  return ROLLS_BACK.test(sql) ? 'rollback' : undefined;
}
