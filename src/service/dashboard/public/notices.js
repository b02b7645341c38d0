import { fill } from './dom.js';

const READING_TIME_MS = 6000;
const keptUntil = new Map();

/** Says why something that the user did has failed. */
export function showNotice(id, text, keepMs = READING_TIME_MS) {
  fill(id, text);
  keptUntil.set(id, performance.now() + keepMs);
}

/** Called whenever the service has answered, so that no notice outlasts its cause for long. */
export function clearOldNotices(now = performance.now()) {
  for (const [id, until] of keptUntil) if (now >= until) fill(id);
}
