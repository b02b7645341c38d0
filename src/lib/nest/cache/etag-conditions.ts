/** RFC 9110, 13.1.1: a strong comparison, so `W/` tags never match. */
export function matchesIfMatch(header: string, etag: string): boolean {
  return listed(header).some((tag) => tag === '*' || tag === etag);
}

/** RFC 9110, 13.1.2: a weak comparison. */
export function matchesIfNoneMatch(header: string, etag: string): boolean {
  return listed(header).some((tag) => tag === '*' || tag.replace(/^W\//, '') === etag);
}

/** What proxies that compress add to an ETag. nginx and most CDNs add the first; Apache the second. */
const ADDED_BY_PROXY = /^W\/|-(?:gzip|br|zstd|deflate)(?="$)/;

/** If a proxy has changed an ETag of this `If-Match`, says so. Fetching it again would not help. */
export function explainAlteredEtag(ifMatch: string): string | undefined {
  const added = listed(ifMatch).flatMap((tag) => ADDED_BY_PROXY.exec(tag) ?? [])[0];
  if (!added) return undefined;
  const fault = added === 'W/' ? 'a weak ETag' : 'an altered ETag';
  return (
    `If-Match has ${fault}, which never matches. A proxy that compresses answers adds the ${added} ` +
    `to it. Send the ETag without the ${added}, or turn compression off in the proxy.`
  );
}

/** Shells eat quotes, so a bare tag counts as the quoted one. */
function listed(header: string): string[] {
  return header.split(',').map((tag) => tag.trim().replace(/^[\w-]+$/, '"$&"'));
}
