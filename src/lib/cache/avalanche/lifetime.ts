import type { CacheSettings } from '../cache.definition.js';
import type { Copy } from '../copies/answer.js';

/**
 * The lifetime of new content. Jitter keeps what was loaded together from expiring together.
 * Content that was made from other caches' values expires with the first of them.
 */
export function lifetimeOf(
  { content, freshUntil: latest }: Pick<Copy, 'content' | 'freshUntil'>,
  loadedAt: number,
  settings: CacheSettings,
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
