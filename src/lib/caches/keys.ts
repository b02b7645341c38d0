import { BadRequestException } from '@nestjs/common';
import { digitsOf } from '../support/key-text.js';

export const MAX_KEY_LENGTH = 200;

/** How a cache's keys are written as text. Both functions throw a 400 for a malformed key. */
export interface KeyType<Key> {
  format(key: Key): string;
  /** Every spelling of a key must give the same value. */
  parse(text: string): Key;
  /** True if the database may take two different keys for one row, as it does `Foo` and `foo`. */
  readonly isText?: boolean;
}

function malformed(rule: string): never {
  throw new BadRequestException(`A key must be ${rule}.`);
}

/**
 * Refuses `undefined`. As the key "undefined", it would be shared by all callers with no tenant.
 */
function simple<Key>(rule: string, parse: (text: string) => Key | undefined): KeyType<Key> {
  return {
    format: (key) => (/^(string|number|bigint)$/.test(typeof key) ? String(key) : malformed(rule)),
    parse: (text) => parse(text) ?? malformed(rule),
  };
}

function object<Key extends object>(parts: {
  [Name in keyof Key]: KeyType<Key[Name]>;
}): KeyType<Key> {
  const names = Object.keys(parts).toSorted() as (keyof Key & string)[];
  const rule = `an object with ${names.join(' and ')}`;
  return {
    format: (key) =>
      new URLSearchParams(names.map((name) => [name, parts[name].format(key?.[name])])).toString(),
    parse(text) {
      const given = new URLSearchParams(text);
      const parsed = names.map((name) => [
        name,
        parts[name].parse(given.get(name) ?? malformed(rule)),
      ]);
      return Object.fromEntries(parsed) as Key;
    },
    isText: names.some((name) => parts[name].isText),
  };
}

/** The ready-made kinds of key, for `defineCache`. */
export const keys = {
  integer: simple('a whole number', (text) => {
    const number = Number(digitsOf(text));
    return Number.isSafeInteger(number) ? number : undefined;
  }),
  /** A BIGINT, as the string of digits that TypeORM gives for one. */
  bigint: simple('a whole number', digitsOf),
  uuid: simple(
    'a UUID',
    (text) => /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.exec(text.trim().toLowerCase())?.[0],
  ),
  text: {
    ...simple(`1 to ${MAX_KEY_LENGTH} characters`, (text) =>
      text.length > 0 && text.length <= MAX_KEY_LENGTH ? text : undefined,
    ),
    isText: true,
  } as KeyType<string>,
  /** Several values together, as in `keys.object({ tenant: keys.text, id: keys.integer })`. */
  object,
};
