import { z } from 'zod';
import { findName, list } from './variables.js';

/** An origin as a browser sends it: in lower case, with no default port and no slash at the end. */
function readOrigin(text: string): string | undefined {
  if (text === '*') return text;
  if (findName(['off', 'none'], text)) return 'none';
  if (!/^[a-z][a-z\d+.-]*:\/\/[^/\\?#@*]+\/*$/i.test(text)) return undefined;
  // `URL.origin` is "null" for an app's own scheme, such as capacitor://localhost.
  const { protocol, host } = new URL(text);
  return `${protocol}//${host.toLowerCase()}`;
}

const FLAGS = [
  'public',
  'private',
  'no-cache',
  'no-store',
  'no-transform',
  'must-revalidate',
  'proxy-revalidate',
];
const DURATIONS = ['max-age', 's-maxage', 'stale-while-revalidate', 'stale-if-error'];

/** Caches ignore a directive that they do not know, so a typing error must not reach them. */
function readDirective(text: string): string | undefined {
  const [, name, seconds] = /^(.+?)\s*=\s*(\d{1,9})$/.exec(text) ?? [];
  if (!name) return findName(FLAGS, text);
  const known = findName(DURATIONS, name);
  return known && `${known}=${Number(seconds)}`;
}

/** A cache that is told no lifetime chooses its own, which is often hours. */
function withLifetime(directives: string[]): string[] {
  const hasOne = directives.some((one) => /^(max-age|s-maxage|no-cache|no-store)/.test(one));
  return hasOne ? directives : [...directives, 'no-cache'];
}

/** What browsers on other origins, proxies and CDNs are told. */
export const edgeSchema = z
  .object({
    CORS_ORIGINS: list(
      'origins, each with its scheme and no path or wildcard, like https://shop.example; or * for all',
      readOrigin,
    ).default([]),
    HTTP_CACHE_CONTROL: list(
      [...FLAGS, ...DURATIONS.map((name) => `${name}=SECONDS`)].join(', '),
      readDirective,
    ).default(['no-cache']),
  })
  .transform((env) => ({
    corsOrigins: env.CORS_ORIGINS.filter((origin) => origin !== 'none'),
    cacheControl: withLifetime(env.HTTP_CACHE_CONTROL).join(', '),
  }));
