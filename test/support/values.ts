export const HOUR_MS = 3_600_000;

/** The option of a read. The rig's `STRONG` is the header of a request. */
export const STRONG_READ = { consistency: 'strong' };

/** Keys, as text. */
export const range = (count, from = 0) =>
  Array.from({ length: count }, (_, index) => String(from + index));
