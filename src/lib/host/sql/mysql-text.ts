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
  // refused. This one, which Breakwater sends, only sets a time limit.
  [String.raw`/\*M! SET STATEMENT max_statement_time=[\d.]+ FOR \*/`, () => ''],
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
const NAME = String.raw`[^ (),]+(?: \. [^ (),]+)?`;

/** Grammar that the parser lacks, and what it gets instead. Each token has a space on both sides. */
const RESPELLINGS: [RegExp, string][] = Object.entries({
  // Long lists of values would only cost memory.
  [String.raw`(?<=[(,] ${VALUE})(?: , ${VALUE})+(?= [,)])`]: '',
  [String.raw`(?<=\( ${VALUE} \))(?: , \( ${VALUE} \))+`]: '',

  // mysql2 writes lists and objects into these placeholders.
  [String.raw` (VALUES?|IN) 0(?= )`]: ' $1 ( 0 )',
  [String.raw` (SET|KEY UPDATE) 0(?= )`]: ' $1 c = 0',

  // Options that change no table or function.
  '^ SET STATEMENT max_statement_time = 0 FOR ': ' ',
  '^ (INSERT|REPLACE|UPDATE|DELETE)(?: (?:(?:LOW|HIGH)_PRIORITY|DELAYED|QUICK|IGNORE))+ ': ' $1 ',
  [String.raw` (?:LOCK IN SHARE MODE|FOR (?:UPDATE|SHARE))(?: OF ${NAME}(?: , ${NAME})*)?(?: WAIT 0)?(?= )`]:
    ' FOR UPDATE',
}).map(([pattern, replacement]) => [new RegExp(pattern, 'gi'), replacement]);

/** The statements of a message, each as tokens with one space between them. It throws if unsure. */
export function respell(sql: string): string[] {
  return split(sql).map((tokens) =>
    RESPELLINGS.reduce(
      (text, rule) => text.replace(...rule),
      ` ${joinsSpeltOut(tokens).join(' ')} `,
    )
      .trim()
      .replaceAll('\0', ' '),
  );
}

function split(sql: string): string[][] {
  if (sql.includes('\0')) refuse('a NUL character');
  const statements: string[][] = [[]];
  let depth = 0;
  for (TOKEN.lastIndex = 0; TOKEN.lastIndex < sql.length;) {
    const match = TOKEN.exec(sql) ?? refuse('a character');
    const token = TOKENS[match.indexOf(match[0], 1) - 1]![1](match[0]);
    depth += depthChange(token);
    if (depth > MAX_NESTING) refuse('so many parentheses');
    if (token === ';') statements.push([]);
    else if (token) statements.at(-1)!.push(token);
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
