import type { Copy } from '../copies/copy.js';
import type { ReadSettings } from '../settings.js';

/**
 * Gives the lifetime of newly loaded content. Random jitter stops values that were loaded together
 * from expiring together. Content that was built from other caches' values expires no later than
 * the first of those values.
 */
export function lifetimeWithJitter(
  { content, freshUntil: latest }: Pick<Copy, 'content' | 'freshUntil'>,
  loadedAt: number,
  settings: ReadSettings,
  jitter: boolean,
): Pick<Copy, 'freshUntil' | 'usableUntil'> {
  if (content.kind === 'absent') {
    const until = Math.min(latest, loadedAt + settings.absentTtlMs);
    return { freshUntil: until, usableUntil: until };
  }
  const ttlMs = settings.ttlMs + (jitter ? Math.random() * settings.ttlJitterMs : 0);
  const freshUntil = Math.min(latest, loadedAt + ttlMs);
  return { freshUntil, usableUntil: freshUntil + settings.graceMs };
}
