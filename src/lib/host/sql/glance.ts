import { wordsOf } from './tree.js';

// This runs for every statement of the app, and does not know the dialect. So it never decides what
// is inside a string or a comment, on which the servers differ. Whatever looks suspect counts,
// wherever it stands. The price of a false alarm is one call to the parser.

/** Only comments that end at the same place on every server may come first. */
const START =
  /^(?:[ \t\r\n]|\/\*[^*/]*(?:(?:\*(?!\/)|\/(?!\*))[^*/]*)*\*\/|-- [^\r\n]*\r?\n)*select\b/i;

/** INTO, a locking clause, NEXT VALUE FOR, an assignment, a comment that MySQL runs. */
const SUSPECT = /into\b|for\b|lock\b|:=|\*M?!|calc_/i;

/** Words that can stand in front of a parenthesis, with no harm on any server. */
const HARMLESS = wordsOf(`
  select distinct from join lateral on using where and or not in exists any all between like by
  having union case when then else array row cast coalesce nullif greatest least
  count sum avg min max row_number rank lower upper length concat substring trim abs round extract
  json_agg jsonb_agg json_build_array json_build_object jsonb_build_object json_array json_arrayagg
  json_object json_extract json_unquote json_contains`);

/**
 * True only if the text is certainly one SELECT that writes nothing, locks nothing and changes no
 * setting. False means "ask the parser".
 */
export function isPlainSelect(sql: string): boolean {
  if (!START.test(sql) || SUSPECT.test(sql)) return false;
  const end = sql.indexOf(';');
  if (end >= 0 && sql.slice(end + 1).trim() !== '') return false;
  for (let at = sql.indexOf('('); at >= 0; at = sql.indexOf('(', at + 1)) {
    if (mayBeCall(sql, at)) return false;
  }
  return true;
}

function mayBeCall(sql: string, parenthesis: number): boolean {
  const end = endOfTokenBefore(sql, parenthesis);
  let start = end;
  while (isLetter(sql.charCodeAt(start - 1))) start--;
  if (start === end) return !isSign(sql, end - 1);
  const word = sql.slice(start, end).toLowerCase();
  const before = endOfTokenBefore(sql, start);
  // These are keywords after an aggregate, and names anywhere else.
  if (word === 'over' || word === 'filter') return sql[before - 1] !== ')';
  if (!HARMLESS.has(word)) return true;
  // `app.count(` is the app's own function, and a comment may hide the dot.
  return before < 0 || sql[before - 1] === '.' || sql.endsWith('*/', before);
}

/** Gives -1 if that token may be the end of a comment that runs to the end of its line. */
function endOfTokenBefore(sql: string, index: number): number {
  let end = index;
  let isOnEarlierLine = false;
  for (; sql.charCodeAt(end - 1) <= 32; end--) isOnEarlierLine ||= sql[end - 1] !== ' ';
  return isOnEarlierLine && (sql.includes('--') || sql.includes('#')) ? -1 : end;
}

function isSign(sql: string, index: number): boolean {
  return index >= 0 && '(,=<>+-*%|'.includes(sql[index]!);
}

/** Whatever can be part of a name that has no quotes. */
function isLetter(code: number): boolean {
  const lowerCase = code | 32;
  return (
    (lowerCase >= 97 && lowerCase <= 122) ||
    (code >= 48 && code <= 57) ||
    code === 95 ||
    code === 36 ||
    code > 127
  );
}
