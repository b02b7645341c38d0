import type { IncomingHttpHeaders } from 'node:http';
import type { Answer, Source } from '../../core/copies/copy.js';

/** Directives may come in any letter case, and a value may be quoted (RFC 9111, section 5.2). */
const STRONG = /(?:^|,)\s*(?:no-cache|max-age\s*=\s*"?0+"?)\s*(?:,|$)/i;

/** Whether the request has `Cache-Control: no-cache` or `max-age=0`. */
export function asksForStrongRead(headers: IncomingHttpHeaders): boolean {
  const directives = headers['cache-control'];
  return directives !== undefined && STRONG.test(directives);
}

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
  const ttl = Math.floor((answer.expiresAt - now) / 1000);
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

/** RFC 9110, 13.1.1: a strong comparison, so `W/` tags never match. */
export function matchesIfMatch(header: string, etag: string): boolean {
  return listed(header).some((tag) => tag === '*' || tag === etag);
}

/** RFC 9110, 13.1.2: a weak comparison. */
export function matchesIfNoneMatch(header: string, etag: string): boolean {
  return listed(header).some((tag) => tag === '*' || tag.replace(/^W\//, '') === etag);
}

/**
 * What a compressing proxy adds to an ETag: nginx and most CDNs add `W/`, and Apache adds a suffix
 * such as `-gzip`.
 */
const ADDED_BY_PROXY = /^W\/|-(?:gzip|br|zstd|deflate)(?="$)/;

/**
 * Returns an explanation if a proxy has changed an ETag in this `If-Match`. The client needs it,
 * because fetching the ETag again would not help.
 */
export function explainAlteredEtag(ifMatch: string): string | undefined {
  const added = listed(ifMatch).flatMap((tag) => ADDED_BY_PROXY.exec(tag) ?? [])[0];
  if (!added) return undefined;
  const fault = added === 'W/' ? 'a weak ETag' : 'an altered ETag';
  return (
    `If-Match has ${fault}, which never matches. A proxy that compresses answers adds the ${added} ` +
    `to it. Send the ETag without the ${added}, or turn compression off in the proxy.`
  );
}

/** A shell often removes the quotes, so an unquoted ETag is treated as if it were quoted. */
function listed(header: string): string[] {
  return header.split(',').map((tag) => tag.trim().replace(/^[\w-]+$/, '"$&"'));
}
