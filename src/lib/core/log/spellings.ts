// The database may take `Ann`, `ann` and `ànn` for one row, and so may `7` and `007`. Each spelling
// has its own entry, because only the database knows which row it means. But a write that names one
// spelling must outdate them all, so both sides add the tag of a spelling that they have in common:
//
//     write of `ANN`:   user:ANN  user:ann             copy of `Ann`:   user:Ann  user:ann  user~
//     write of `Łódź`:  user:Łódź user~                copy of `Łódź`:  user:Łódź user:
//
// Nobody can say which keys equal `Łódź`. So its write outdates every copy with a text key, and its
// copy is outdated by every write to the cache.
import { digitsOf } from '../../support/key-text.js';
import { type Change, keyTag } from './tags.js';

/**
 * Gives nothing if `fold` cannot tell. It is in lower case, so that most keys are their own common
 * spelling and need no second tag.
 */
export function commonSpelling(key: string): string | undefined {
  // `keys.object` writes its parts as a query string, where an accent or a space is escaped.
  const parts = key.includes('=') ? [...new URLSearchParams(key)] : [[key]];
  const folded = parts.map((part) => part.map((text) => digitsOf(text) ?? fold(text)));
  if (folded.flat().includes(undefined)) return undefined;
  return folded
    .map((part) => part.join('='))
    .join('&')
    .toLowerCase();
}

/** What a write names besides its keys' own tags. */
export function tagsOfOtherSpellings({ cache, keys }: Change): string[] {
  return keys.flatMap((key) => {
    const common = commonSpelling(key);
    if (common === undefined) return [unfoldedTag(cache)];
    return common === key || common === '' ? [] : [keyTag(cache, common)];
  });
}

/** What a copy of a text key depends on. The key's own tag is the first. */
export function tagsOfTextKey(cache: string, key: string): string[] {
  const own = keyTag(cache, key);
  if (digitsOf(key) === key) return [own];
  const tags = [own, keyTag(cache, commonSpelling(key) ?? ''), unfoldedTag(cache)];
  // MySQL and `parseInt` take `7.0` and `7-my-title` for the number 7.
  const number = /^\s*[+-]?\d{1,30}/.exec(key)?.[0];
  return [...new Set(number ? [...tags, keyTag(cache, digitsOf(number)!)] : tags)];
}

/** Changes when a write names a key of the cache that has no common spelling. */
function unfoldedTag(cache: string): string {
  return `${cache}~`;
}

/** Only this many characters at the start of a value go into its tag. */
export const MAX_VALUE_LENGTH = 100;

const ACCENTS = /(?<=[a-zα-ωа-яぁ-ヴ])\p{M}+/giu;
/**
 * The characters for which we know, under every supported collation, which others compare as equal:
 * ASCII, Greek, Russian, kana, Han and Hangul. For other characters it depends on the collation.
 * For example, `ß` equals `s` under one and `ss` under another, and `utf8mb4_general_ci` treats all
 * emoji as the same character.
 */
const KNOWN = /^[ -~α-ωа-яぁ-ゔァ-ヴー\u4e00-\u9fa5\u1100-\u1112\u1161-\u1175\u11a8-\u11c2]*$/iu;
/** Collations treat large and small kana, and hiragana and katakana, as the same letters. */
const KANA = /[ぁ-ヴー]/g;

/**
 * Gives one spelling for all the values that the database may treat as equal, such as `Café`,
 * `cafe` and `CAFE `. It may merge values that the database keeps apart, which only costs a reload.
 * Gives nothing if it cannot tell which other values are equal to this one.
 */
export function fold(value: string): string | undefined {
  const start = value.slice(0, MAX_VALUE_LENGTH);
  // A combining accent is a separate character, so it would shift where a long value is cut.
  if (/\p{M}/u.test(start)) return undefined;
  const letters = start.normalize('NFD').replace(ACCENTS, '');
  if (!KNOWN.test(letters)) return undefined;
  // Convert case in both directions, because some Greek letters have several forms in each case.
  return letters.replace(KANA, '').toLowerCase().toUpperCase().trimEnd();
}
