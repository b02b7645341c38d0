import type { Content, Copy } from '../copies/answer.js';
import type { CacheSettings } from '../cache.definition.js';

/** Gives new content its lifetime. Jitter keeps what was loaded together from expiring together. */
export function withLifetime(
  content: Content,
  loadedAt: number,
  settings: CacheSettings,
  jitter: boolean,
): Copy {
  if (content.kind === 'absent') {
    const until = loadedAt + settings.absentTtlMs;
    return { content, freshUntil: until, usableUntil: until };
  }
  const freshUntil =
    loadedAt + settings.ttlMs + (jitter ? Math.random() * settings.ttlJitterMs : 0);
  return { content, freshUntil, usableUntil: freshUntil + settings.graceMs };
}
