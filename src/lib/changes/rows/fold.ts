import { MAX_VALUE_LENGTH } from '../../database/tables/columns.js';

const ACCENTS = /(?<=[a-zα-ωа-яぁ-ヴ])\p{M}+/giu;
/**
 * The characters whose equals we know under every supported collation: ASCII, Greek, Russian, kana,
 * Han and Hangul. The equals of others depend on the collation: `ß` is `s` under one and `ss` under
 * another, and `utf8mb4_general_ci` takes all emoji for the same character.
 */
const KNOWN = /^[ -~α-ωа-яぁ-ゔァ-ヴー\u4e00-\u9fa5\u1100-\u1112\u1161-\u1175\u11a8-\u11c2]*$/iu;
/** Collations take large and small kana, and the two syllabaries, for the same letters. */
const KANA = /[ぁ-ヴー]/g;

/**
 * Gives one spelling for all the values that the database may take as equal, such as `Café`, `cafe`
 * and `CAFE `. It may join more than the database does, which only costs a reload. Gives nothing
 * for a value whose equals it cannot tell.
 */
export function fold(value: string): string | undefined {
  const start = value.slice(0, MAX_VALUE_LENGTH);
  // An accent that is a character of its own would shift the place at which a long value is cut.
  if (/\p{M}/u.test(start)) return undefined;
  const letters = start.normalize('NFD').replace(ACCENTS, '');
  if (!KNOWN.test(letters)) return undefined;
  // Both ways, because Greek has several capitals and several small forms of some letters.
  return letters.replace(KANA, '').toLowerCase().toUpperCase().trimEnd();
}
