const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const twoDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 2 });
const NOTHING = '–';
/** For a figure that has a value, which cannot be learnt just now. */
export const UNKNOWN = 'unknown';

export function count(value) {
  if (value === null) return NOTHING;
  return (value < 10 ? twoDigits : whole).format(value);
}

/** Never rounds a little down to 0%, or nearly all up to 100%. */
export function percent(fraction) {
  if (fraction === null) return NOTHING;
  if (fraction === 0 || fraction === 1) return `${fraction * 100}%`;
  if (fraction < 0.001) return '<0.1%';
  return `${Math.min(fraction * 100, 99.9).toFixed(1)}%`;
}

export function duration(ms) {
  if (ms === null) return NOTHING;
  return ms < 1000 ? `${count(ms)} ms` : `${count(ms / 1000)} s`;
}
