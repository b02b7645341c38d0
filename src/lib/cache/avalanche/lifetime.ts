import type { CacheSettings } from '../cache.definition.js';
import type { Content, Copy } from '../copies/answer.js';

/** The lifetime of new content. Jitter keeps what was loaded together from expiring together. */
export function lifetimeOf(
  content: Content,
  loadedAt: number,
  settings: CacheSettings,
  jitter: boolean,
): Pick<Copy, 'freshUntil' | 'usableUntil'> {
  if (content.kind === 'absent') {
    const until = loadedAt + settings.absentTtlMs;
    return { freshUntil: until, usableUntil: until };
  }
  const freshUntil =
    loadedAt + settings.ttlMs + (jitter ? Math.random() * settings.ttlJitterMs : 0);
  return { freshUntil, usableUntil: freshUntil + settings.graceMs };
}
