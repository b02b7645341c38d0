import { tokensOf } from '../host/sql/mysql-text.js';
import { refuse } from '../host/sql/tree.js';
import type { ColumnName, ParsedQuery } from './query.js';

/** The parser binds these less tightly than MySQL does, or in a way that depends on the sql_mode. */
const MISREAD = /^(\|\||&&|!|:=|xor)$/i;
const PLACEHOLDER = /^(\?|:\w+)$/;

/**
 * MySQL compares a string with an integer as floats, so one this long can equal several integers.
 * It is exact only after `=`, and in a list that has nothing but strings.
 */
const LONG_NUMBER = /^\W*\d{16,}\s*$/;

/** A statement without its values. Many ORMs write values into the text, but its shape repeats. */
export interface Shape extends Pick<ParsedQuery, 'bind'> {
  /** Each value has become its index, as `7` or `'#7#'`. So has each list of values after IN. */
  text: string;
  /** The indexes that stand for a list. */
  lists: Set<number>;
}

/** Stands for the nth parameter. */
class Placeholder {
  constructor(readonly index: number) {}
}

export function shapeOf(sql: string): Shape {
  const tokens = tokensOf(sql).filter(({ spelt }) => spelt !== ';');
  const isValue = (at: number): boolean => ['0', "''"].includes(tokens[at]?.spelt ?? '');
  const texts: string[] = [];
  const values: unknown[] = [];
  const lists = new Set<number>();
  const exact = new Set<number>();
  let placeholders = 0;
  const valueAt = (at: number): unknown => {
    const { given } = tokens[at]!;
    return PLACEHOLDER.test(given) ? new Placeholder(placeholders++) : literal(given);
  };

  for (let at = 0; at < tokens.length; at++) {
    const { given, spelt } = tokens[at]!;
    if (MISREAD.test(given)) refuse(given);
    if (!isValue(at)) {
      // A name in double quotes is a string, unless the sql_mode says otherwise.
      texts.push(given.startsWith('"') ? "'unknown'" : spelt.replaceAll('\0', ' '));
      continue;
    }
    let last = at;
    const isAfterIn = texts.at(-1) === '(' && texts.at(-2)?.toUpperCase() === 'IN';
    while (isAfterIn && tokens[last + 1]?.spelt === ',' && isValue(last + 2)) last += 2;
    const isList = isAfterIn && tokens[last + 1]?.spelt === ')';
    if (isList || texts.at(-1) === '=') exact.add(values.length);
    if (isList && last > at) {
      lists.add(values.length);
      texts.push(String(values.length));
      values.push(Array.from({ length: (last - at) / 2 + 1 }, (_, item) => valueAt(at + 2 * item)));
      at = last;
    } else {
      // The marks show if the parser has joined two strings, as MySQL does with 'a' 'b'.
      texts.push(spelt === '0' ? String(values.length) : `'#${values.length}#'`);
      values.push(valueAt(at));
    }
  }

  const bind: Shape['bind'] = (parameters) => {
    const fit = Array.isArray(parameters) && parameters.length === placeholders;
    const bound = (value: unknown): unknown => {
      if (value instanceof Placeholder) return fit ? parameters[value.index] : undefined;
      return Array.isArray(value) ? value.map(bound) : value;
    };
    return values.map(bound).map((value, index) => {
      const items = [value].flat();
      const isExact = exact.has(index) && items.every((item) => typeof item === 'string');
      const isLong = items.some((item) => typeof item === 'string' && LONG_NUMBER.test(item));
      return isLong && !isExact ? undefined : value;
    });
  };
  return { text: texts.join(' '), lists, bind };
}

/** Gives nothing for a form whose value we are not sure of. */
function literal(token: string): unknown {
  if (/^\d+$/.test(token)) return BigInt(token);
  if (/^x'([\da-f]{2})*'$/i.test(token)) return Buffer.from(token.slice(2, -1), 'hex');
  if (!/^'(?:[^\\]|\\['"\\])*'$/.test(token)) return undefined;
  return token.slice(1, -1).replace(/\\(.)|'(')/g, '$1$2');
}

/** Takes the text of a shape. Any word in it may be a column. */
export function mentionsIn(text: string): ColumnName[] {
  const tokens = tokensOf(text).map(({ given }) => given);
  const words = tokens.map((token) => token.replace(/^`|`$/g, '').replaceAll('``', '`'));
  return words.flatMap((word, at) => {
    if (/^natural$/i.test(word)) return { name: '*' };
    const isProduct = word === '*' && !/^(,|from)$/i.test(words[at + 1] ?? '');
    const isName = /^(\*$|[`\w$\x80-\uffff])/.test(tokens[at]!);
    if (isProduct || !isName || tokens[at + 1] === '.') return [];
    return { table: words[at - 1] === '.' ? words[at - 2] : undefined, name: word.toLowerCase() };
  });
}
