import { MAX_NESTING, refuse } from './tree.js';

// sqlparser-rs knows many dialects, and is not MySQL's own parser. It differs on what a comment is,
// and lacks some of MySQL's grammar. So a text is first split by MySQL's rules, and then spelt in a
// way that the parser reads rightly. The new text names the same tables, functions and variables.
// It does not keep the values, and the parser's precedence of `||`, `&&` and `XOR` is not MySQL's.

const LETTER = String.raw`[\w$\x80-\uffff]`;

/** Each kind of token, in the order in which they are tried, with how the parser gets it. */
const TOKENS: [pattern: string, spell: (token: string) => string][] = [
  // Comments do not nest, and `--` begins one only in front of a space.
  [String.raw`[ \t-\r]+|/\*(?!M?!)[^]*?\*/|(?:#|--(?![!-~\x80-\uffff]))[^\n]*`, () => ''],
  // The server runs what is in `/*! */` and `/*M! */` if its version is right, so these are
  // refused. These three forms, which Breakwater sends, hide nothing whether they run or not.
  [String.raw`/\*M! SET STATEMENT max_statement_time=[\d.]+ FOR \*/`, () => ''],
  [String.raw`/\*M?!\d* @@[\w.]+ \*/`, () => '@@setting'],
  [String.raw`^/\*M?!\d* SET \w+ = \w+ \*/$`, () => 'SET'],
  [String.raw`(?:[nxb]|_[a-z\d]+ ?)?'[^'\\]*(?:(?:\\[^]|'')[^'\\]*)*'`, () => "''"],
  // A string, or under ANSI_QUOTES a name.
  [String.raw`"[^"\\]*(?:(?:\\[^]|"")[^"\\]*)*"`, (text) => (/^"\w+"$/.test(text) ? text : "''")],
  // The rules below look for spaces, and must find none in a name.
  ['`[^`]*(?:``[^`]*)*`', (name) => name.replaceAll(' ', '\0')],
  // Beside a dot, even a keyword is a name. `1.0from` is a number and a keyword, and `1from` a name.
  [String.raw`(?<=${LETTER})\.${LETTER}+|\.(?!\d)${LETTER}+`, (name) => `. \`${name.slice(1)}\``],
  [String.raw`(?:\d+\.\d*|\.\d+)(?:e[-+]?\d+)?|\d+e[-+]?\d+`, () => '0'],
  // `??` is left out: mysql2 puts a name there, which may be that of a table.
  [String.raw`(?:0x[\da-f]+|0b[01]+|\d+)(?!${LETTER})|\?(?!\?)|:\w+`, () => '0'],
  [String.raw`${LETTER}+(?=\.${LETTER})|\d${LETTER}*`, (name) => `\`${name}\``],
  [`${LETTER}+`, (word) => (/^\w+$/.test(word) ? word : `\`${word}\``)],
  [String.raw`@@?[\w$.]+`, (variable) => variable.replace(/[$.]/g, '_')],
  [String.raw`<=>|->>?|<<|>>|[<>!:]=|<>|\|\||&&|/(?!\*)|[-+*%=<>~^&|(),.;]`, (sign) => sign],
  ['!', () => '~'],
];
const TOKEN = new RegExp(TOKENS.map(([pattern]) => `(${pattern})`).join('|'), 'iy');

const VALUE = "(?:0|''|- 0|NULL|TRUE|FALSE|DEFAULT)";
const NAME = String.raw`[^ (),]+(?: \. [^ (),]+){0,2}`;
const NAMES = `${NAME}(?: , ${NAME})*`;

/**
 * Grammar that the parser lacks, and what it gets instead. Each pattern matches whole tokens. None
 * may drop a table or a function, so a pattern that takes any name begins with a reserved word.
 */
const RESPELLINGS: [RegExp, string][] = [
  // Long lists of values would only cost memory.
  rule(`(?<=[(,] ${VALUE})(?: , ${VALUE})+(?= [,)])`, ''),
  rule(`(?<= WHEN 0 THEN ${VALUE})(?: WHEN 0 THEN ${VALUE})+(?= (?:WHEN|ELSE|END) )`, ''),
  // So would rows that are now alike. Case matters here: `a` and `A` can be two tables.
  [/( , \((?:[^()]|\([^()]*\))*\))\1+/g, '$1'],

  // mysql2 writes lists and objects into these placeholders.
  rule(' (VALUES?|IN) 0', ' $1 ( 0 )'),
  rule(' (SET|KEY UPDATE) 0', ' $1 c = 0'),

  // Options.
  rule('^ SET STATEMENT max_statement_time = 0 FOR', ''),
  rule('^ (INSERT|REPLACE|UPDATE|DELETE)(?: (?:(?:LOW|HIGH)_PRIORITY|DELAYED|IGNORE))+', ' $1'),
  rule(String.raw` (?:CHARACTER SET|COLLATE) [^ (),]+`, ''),
  rule(String.raw` _(?:binary|ascii|latin1|utf8\w*) 0`, ' 0'),
  rule(String.raw` ((?:VAR)?CHAR(?: \( 0 \))?) CHARSET \w+`, ' $1'),
  rule(String.raw` (CHAR \( ${NAMES}) USING \w+`, ' $1'),
  rule(` (?:NULL|ERROR|DEFAULT ${VALUE}) ON (?:EMPTY|ERROR)(?= (?:[,)]|NULL|ERROR|DEFAULT) )`, ''),
  rule(' (?:BOTH|LEADING|TRAILING) FROM', ''),
  rule(' (?:IN (?:BOOLEAN|NATURAL LANGUAGE) MODE|WITH QUERY EXPANSION)', ''),

  // Likely names, which are keywords only in other dialects or in front of a parenthesis.
  rule(String.raw` (top|trim|sort|view|sample|settings|output|cluster)(?! \()`, ' `$1`'),

  // Other ways to say the same.
  rule(String.raw` MATCH (?:\( ${NAMES} \)|${NAMES}) AGAINST`, ' COALESCE'),
  rule(' (?:YEAR_MONTH|(?:DAY|HOUR|MINUTE|SECOND)_(?:HOUR|MINUTE|SECOND|MICROSECOND))', ' DAY'),
  rule('(?:(?<=[`0)]) MOD| MOD(?! \\())', ' %'),
  rule(' @@setting @@setting', ' @@setting'),
  rule(String.raw`(^| \(| UNION| UNION ALL) TABLE`, '$1 SELECT * FROM'),
  rule(String.raw`(?<! FOR) (FROM|JOIN) \( (?!SELECT )(${NAME}(?: [^ (),]+)?) \)`, ' $1 $2'),
  rule(String.raw` \. \*(?= (?:,|FROM|USING) )(?<=^ DELETE .{0,200})`, ''),

  // LOAD DATA is an INSERT or a REPLACE. Only its SET can call a function or read a table.
  rule("^ LOAD [A-Z_ ]+ (?:''|0)(?: IGNORE)? INTO TABLE", ' LOAD INSERT'),
  rule("^ LOAD [A-Z_ ]+ (?:''|0) REPLACE INTO TABLE", ' LOAD REPLACE'),
  rule(`^ LOAD (INSERT|REPLACE) (${NAME})(?: (?!SET )[^ ]+)*`, ' $1 INTO $2 SET c = 0'),
  rule('(?<= SET c = 0) SET', ' ,'),

  // All that matters about these is that the statement does more than read.
  rule(` (?:LOCK IN SHARE MODE|FOR (?:UPDATE|SHARE))(?: OF ${NAMES})?(?: WAIT 0)?`, ' FOR UPDATE'),
  rule(" INTO (?:OUT|DUMP)FILE(?: (?:''|FIELDS|COLUMNS|LINES|OPTIONALLY|\\w+ BY))+", ' INTO @file'),
  rule(String.raw` INTO @\w+(?: , @\w+)*(?= $)(?<= FROM .*)`, ' FOR UPDATE'),
];

function rule(pattern: string, replacement: string): [RegExp, string] {
  return [new RegExp(`${pattern}(?= )`, 'gi'), replacement];
}

/** The statements of a message, each as tokens with one space between them. It throws if unsure. */
export function respell(sql: string): string[] {
  return split(sql).map((tokens) =>
    RESPELLINGS.reduce(
      (text, respelling) => text.replace(...respelling),
      ` ${joinsSpeltOut(tokens).join(' ')} `,
    )
      .trim()
      .replaceAll('\0', ' '),
  );
}

/** Each token as the statement has it, and as the parser gets it. It throws if unsure. */
export function tokensOf(sql: string): { given: string; spelt: string }[] {
  if (sql.includes('\0')) refuse('a NUL character');
  const tokens: ReturnType<typeof tokensOf> = [];
  let depth = 0;
  for (TOKEN.lastIndex = 0; TOKEN.lastIndex < sql.length;) {
    const match = TOKEN.exec(sql) ?? refuse('a character');
    const [given] = match;
    const spelt = TOKENS[match.indexOf(given, 1) - 1]![1](given);
    depth += depthChange(spelt);
    if (depth > MAX_NESTING) refuse('so many parentheses');
    if (spelt) tokens.push({ given, spelt });
  }
  return tokens;
}

function split(sql: string): string[][] {
  const statements: string[][] = [[]];
  for (const { spelt } of tokensOf(sql)) {
    if (spelt === ';') statements.push([]);
    else statements.at(-1)!.push(spelt);
  }
  return statements.filter((tokens) => tokens.length > 0);
}

/** The parser takes `UPDATE a JOIN b SET`, but not `UPDATE a, b SET`. */
function joinsSpeltOut(tokens: string[]): string[] {
  if (tokens[0]?.toUpperCase() !== 'UPDATE') return tokens;
  const end = tokens.findIndex((token) => token.toUpperCase() === 'SET');
  let depth = 0;
  return tokens.map((token, index) => {
    depth += depthChange(token);
    return token === ',' && depth === 0 && index < end ? 'JOIN' : token;
  });
}

function depthChange(token: string): number {
  return Number(token === '(') - Number(token === ')');
}
