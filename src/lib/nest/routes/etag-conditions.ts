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
