import type { Copy } from '../copies/copy.js';
import type { ReadSettings } from '../settings.js';

/**
 * Gives the lifetime of newly loaded content. Random jitter stops values that were loaded together
 * from expiring together. Content that was built from other caches' values expires no later than
 * the first of those values.
 */
export function lifetimeWithJitter(
  { content, expiresAt: latest }: Pick<Copy, 'content' | 'expiresAt'>,
  loadedAt: number,
  settings: ReadSettings,
  jitter: boolean,
): Pick<Copy, 'expiresAt' | 'usableUntil'> {
  if (content.kind === 'absent') {
    const until = Math.min(latest, loadedAt + settings.absentTtlMs);
    return { expiresAt: until, usableUntil: until };
  }
  const ttlMs = settings.ttlMs + (jitter ? Math.random() * settings.ttlJitterMs : 0);
  const expiresAt = Math.min(latest, loadedAt + ttlMs);
  return { expiresAt, usableUntil: expiresAt + settings.graceMs };
}
