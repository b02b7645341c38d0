/** RFC 9110, 13.1.1: a strong comparison, so `W/` tags never match. */
export function matchesIfMatch(header: string, etag: string): boolean {
  return listed(header).some((tag) => tag === '*' || tag === etag);
}

/** RFC 9110, 13.1.2: a weak comparison. */
export function matchesIfNoneMatch(header: string, etag: string): boolean {
  return listed(header).some((tag) => tag === '*' || tag.replace(/^W\//, '') === etag);
}

/** Shells eat quotes, so a bare tag counts as the quoted one. */
function listed(header: string): string[] {
  return header.split(',').map((tag) => tag.trim().replace(/^[\w-]+$/, '"$&"'));
}
