/** A comment, a string, a quoted name, a word or a dot. What a `/*!` comment holds is code. */
const TOKEN =
  /\/\*M?!\d*|\/\*[^]*?\*\/|(?:--\s|#).*|'(?:[^'\\]|\\[^])*'|`(?:[^`]|``)*`|"[^"]*"|[\w$\u0080-\uffff]+|\./g;

const CHANGES_NO_ROW = /^(savepoint|release|rollback|grant|revoke|analyze|optimize|flush|set)$/;
/** Every table that these name is affected. */
const AFFECTS_EACH_NAME = /^(truncate|rename|drop|repair)$/;
/** These also name columns, and tables that they only refer to. */
const AFFECTS_ITS_TARGET = /^(alter|create)$/;
const PRECEDES_TARGET = /^(table|exists|rename|to|as)$/;

/** No DDL is as long as this. Anything longer is judged without being read. */
const MAX_LENGTH = 65_536;

export interface LoggedStatement {
  query: string;
  /** The database that its session was using. */
  schema: string;
}

/**
 * Whether a statement, logged as text, may have changed what one of `tables` holds. It errs
 * towards yes, which costs an empty cache, where a wrong no costs stale answers.
 */
export function mayChange(statement: LoggedStatement, database: string, tables: string[]): boolean {
  const ours = database.toLowerCase();
  const current = statement.schema.toLowerCase();
  const query = statement.query.toLowerCase();
  if (current !== ours && !query.includes(ours)) return false;
  if (query.length > MAX_LENGTH) return true;

  const words = wordsOf(query);
  const [verb = '', object = ''] = words;
  if (CHANGES_NO_ROW.test(verb)) return false;
  if (/^(database|schema)$/.test(object)) return verb === 'drop' && words.includes(ours);
  const eachName = AFFECTS_EACH_NAME.test(verb);
  // Rows were changed in statement format. A trigger or a view may have led to any table.
  if (!eachName && !AFFECTS_ITS_TARGET.test(verb)) return current === ours || words.includes(ours);

  return words.some((word, index) => {
    if (!tables.some((table) => table.toLowerCase() === word)) return false;
    const qualified = words[index - 1] === '.';
    if ((qualified ? words[index - 2] : current) !== ours) return false;
    return eachName || PRECEDES_TARGET.test(words[index - (qualified ? 3 : 1)] ?? '');
  });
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
