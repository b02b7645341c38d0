import { hash } from 'node:crypto';

/** A strong ETag. It comes from the body, so it changes even when a version column does not. */
export function etagOf(body: string): string {
  return `"${hash('sha256', body, 'base64url').slice(0, 27)}"`;
}
