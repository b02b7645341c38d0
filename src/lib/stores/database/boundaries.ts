export type Boundary = 'begin' | 'commit' | 'rollback';

const LEADING_COMMENTS = /^(?:\s+|(?:--|#).*|\/\*[^]*?\*\/)*/;
const BEGINS = /^(START\s+TRANSACTION|BEGIN)\b/i;
/** One message may hold a whole transaction, or MariaDB's `BEGIN NOT ATOMIC …; END`. */
const ENDS_LATER = /;\s*(COMMIT|END|ROLLBACK)\b/i;
const COMMITS = /^(COMMIT|END)\b/i;
const ROLLS_BACK = /^(ROLLBACK|ABORT)\b(?!(\s+WORK|\s+TRANSACTION)?\s+(TO|AND\s+CHAIN)\b)/i;
const SAVEPOINT =
  /^(?:SAVEPOINT|(ROLLBACK)(?:\s+WORK|\s+TRANSACTION)?\s+TO(?:\s+SAVEPOINT)?)\s+[`"]?([^\s`";]+)/i;

/** ORMs and tracing tools put comments in front of a statement. */
export function withoutLeadingComments(sql: string): string {
  return sql.replace(LEADING_COMMENTS, '');
}

/** Says whether a statement opens or ends a transaction. A savepoint statement does neither. */
export function boundaryOf(sql: string): Boundary | undefined {
  const statement = withoutLeadingComments(sql);
  if (BEGINS.test(statement)) return ENDS_LATER.test(statement) ? undefined : 'begin';
  if (COMMITS.test(statement)) return 'commit';
  return ROLLS_BACK.test(statement) ? 'rollback' : undefined;
}

/** The savepoint that a statement sets, or rolls back to. */
export function savepointOf(sql: string): { name: string; rollsBack: boolean } | undefined {
  const [, rollback, name] = SAVEPOINT.exec(withoutLeadingComments(sql)) ?? [];
  return name ? { name: name.toLowerCase(), rollsBack: rollback !== undefined } : undefined;
}
