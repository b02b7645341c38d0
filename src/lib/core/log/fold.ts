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
