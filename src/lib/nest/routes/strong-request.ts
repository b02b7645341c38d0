import type { IncomingHttpHeaders } from 'node:http';

/** Directives may come in any letter case, and a value may be quoted (RFC 9111, section 5.2). */
const STRONG = /(?:^|,)\s*(?:no-cache|max-age\s*=\s*"?0+"?)\s*(?:,|$)/i;

/** Whether the request has `Cache-Control: no-cache` or `max-age=0`. */
export function asksForStrongRead(headers: IncomingHttpHeaders): boolean {
  const directives = headers['cache-control'];
  return directives !== undefined && STRONG.test(directives);
}
