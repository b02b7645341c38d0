import type { Answer, Source } from '../../core/copies/copy.js';

/**
 * When a response has several answers, its header reports the one whose source comes first here.
 */
const PRECEDENCE: Source[] = ['stale', 'origin', 'redis', 'bloom', 'absent', 'local'];

/** The `Cache-Status` header (RFC 9211) of one answer. */
export function describeAnswer(answer: Answer, now: number): string {
  if (answer.source === 'origin') {
    return `breakwater; fwd=uri-miss${answer.stored ? '; stored' : ''}; detail=origin`;
  }
  if (answer.source === 'bloom') return 'breakwater; hit; detail=bloom';
  const ttl = Math.floor((answer.freshUntil - now) / 1000);
  const status = `breakwater; hit; ttl=${ttl}; detail=${answer.source}`;
  return answer.source === 'stale' ? `${status}; reason=${answer.reason}` : status;
}

/**
 * The header for a response made of several answers. If one is stale, the whole response is marked
 * as stale.
 */
export function cacheStatus(answers: Answer[], now = performance.now()): string {
  if (answers.length === 0) return 'breakwater';
  const first = answers.reduce((a, b) =>
    a.source === b.source || PRECEDENCE.indexOf(a.source) < PRECEDENCE.indexOf(b.source) ? a : b,
  );
  return describeAnswer(first, now);
}
