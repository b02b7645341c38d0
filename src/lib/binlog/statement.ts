/**
 * Matches a comment, a string, a quoted name, a word or a dot. The text inside a `/*!` comment is
 * treated as SQL, because MySQL runs it.
 */
const TOKEN =
  /\/\*M?!\d*|\/\*[^]*?\*\/|(?:--\s|#).*|'(?:[^'\\]|\\[^])*'|`(?:[^`]|``)*`|"[^"]*"|[\w$\u0080-\uffff]+|\./g;

const CHANGES_NO_ROW = /^(savepoint|release|rollback|grant|revoke|analyze|optimize|flush|set)$/;
const IS_DDL = /^(create|alter|drop|rename|truncate|repair)$/;
/** Other DDL is about a view, an index, a routine, a user or a temporary table. */
const IS_ABOUT_TABLES =
  /^(truncate|repair|\w+ (or replace |online |offline |ignore )*(tables?|sequence)) /;

/**
 * The words that come before a table that `ALTER TABLE` changes. The statement may also name
 * columns, and tables that it does not change.
 */
const PRECEDES_ALTERED = / (table|table if exists|rename|rename to|rename as)$/;
const PRECEDES_CREATED = /^create (or replace )?(table|sequence)( if not exists)?$/;
/** How many words the two patterns above need to see. */
const CONTEXT_WORDS = 7;

/** No DDL is this long. A longer statement is not parsed, and counts as a change to any table. */
const MAX_LENGTH = 65_536;

export interface LoggedStatement {
  query: string;
  /** The database that its session was using. */
  schema: string;
}

/**
 * Gives those of `tables` that a statement, logged as text, may have changed. For a write in
 * statement format it gives `any`, because a trigger or a view may pass the write on to any table.
 * When in doubt, it includes a table. That costs only a reload, whereas leaving one out would cause
 * stale answers.
 */
export function tablesChangedBy(
  statement: LoggedStatement,
  database: string,
  tables: string[],
): string[] | 'any' {
  const ours = database.toLowerCase();
  const current = statement.schema.toLowerCase();
  const query = statement.query.toLowerCase();
  if (current !== ours && !query.includes(ours)) return [];
  if (query.length > MAX_LENGTH) return 'any';

  const words = wordsOf(query);
  const [verb = '', object = ''] = words;
  if (CHANGES_NO_ROW.test(verb)) return [];
  if (!IS_DDL.test(verb)) return current === ours || words.includes(ours) ? 'any' : [];
  if (/^(database|schema)$/.test(object)) {
    return verb === 'drop' && words.includes(ours) ? tables : [];
  }
  if (!IS_ABOUT_TABLES.test(words.join(' ')) || createsOnlyIfMissing(words)) return [];

  const isChangedAt = (index: number): boolean => {
    const qualified = words[index - 1] === '.';
    if (words[index + 1] === '.' || (qualified ? words[index - 2] : current) !== ours) return false;
    const start = qualified ? index - 2 : index;
    const before = words.slice(Math.max(0, start - CONTEXT_WORDS), start).join(' ');
    if (verb === 'alter') return PRECEDES_ALTERED.test(before);
    return verb !== 'create' || PRECEDES_CREATED.test(before);
  };
  return tables.filter((table) =>
    words.some((word, index) => word === table.toLowerCase() && isChangedAt(index)),
  );
}

/**
 * Detects a plain `CREATE TABLE IF NOT EXISTS`, which changes no row. Apps run it at every start,
 * and it is logged even if the table exists.
 */
function createsOnlyIfMissing(words: string[]): boolean {
  if (words.slice(0, 5).join(' ') !== 'create table if not exists') return false;
  return !words.slice(5).some((word) => /^(select|table|values)$/.test(word));
}

function wordsOf(query: string): string[] {
  const words = (query.match(TOKEN) ?? [])
    .filter((token) => !/^[/#'-]/.test(token))
    .map((token) => token.replace(/^[`"]|[`"]$/g, ''));
  // MariaDB's SET STATEMENT … FOR is a prefix to any statement.
  return words[0] === 'set' && words[1] === 'statement'
    ? words.slice(words.indexOf('for') + 1)
    : words;
}
