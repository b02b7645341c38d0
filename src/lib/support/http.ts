import type { IncomingHttpHeaders } from 'node:http';

/** What the library uses of a request. Express and Fastify both provide it. */
export interface HttpRequest {
  headers: IncomingHttpHeaders;
  params: Record<string, string | undefined>;
  method?: string;
  ip?: string;
}

/** What the library uses of a response. Express and Fastify both provide it. */
export interface HttpResponse {
  header(name: string, value: string): unknown;
  status(code: number): unknown;
}

/** Where a route's key comes from: the name of a path parameter, or a function of the request. */
// Typed as a method, so that the function may ask for Express's or Fastify's own request type.
export type KeySource = string | { from(request: HttpRequest): string | undefined }['from'];

export function readKey(source: KeySource, request: HttpRequest): string | undefined {
  return typeof source === 'string' ? request.params[source] : source(request);
}
