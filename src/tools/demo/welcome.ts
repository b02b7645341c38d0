export interface Welcome {
  url: string;
  apiKey: string;
  adminKey: string;
  /** Only a private server's URL is shown: another may hold a password. */
  databaseUrl?: string;
  redisUrl?: string;
}

export function welcome({ url, apiKey, adminKey, databaseUrl, redisUrl }: Welcome): string {
  const read = `curl -i ${url}/products/1`;
  // Somebody's own database is no place to suggest overwriting a product.
  const steps = databaseUrl
    ? `
Read a product twice. Cache-Status says detail=origin (MySQL), then detail=local (the cache):

  ${read}
  ${read}

Change it, and read it again:

  curl -i -X PUT ${url}/products/1 \\
    -H 'Authorization: Bearer ${apiKey}' -H 'Content-Type: application/json' \\
    -d '{"sku":"BW-00000001","name":"Storm Lantern","price":"24.50"}'
  ${read}
`
    : `
List your products:

  curl -i '${url}/products?limit=3'
`;
  return `
Breakwater is running.

  Dashboard  ${url}/dashboard#key=${encodeURIComponent(adminKey)}
  API docs   ${url}/docs
  Health     ${url}/health/ready
  API key    ${apiKey}
  MySQL      ${databaseUrl ?? 'yours, and nothing was seeded'}
  Redis      ${redisUrl ?? 'yours'}
${steps}
Ctrl-C stops it.
`;
}
