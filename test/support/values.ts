export const HOUR_MS = 3_600_000;

export const STRONG = { consistency: 'strong' };

/** Keys, as text. */
export const range = (count, from = 0) =>
  Array.from({ length: count }, (_, index) => String(from + index));
