import { z } from 'zod';
import { mustBe, shortText } from '../http/validation.js';

const MAX_URL_LENGTH = 2048;
/** The longest name that DNS allows, with a final dot and a port. */
const MAX_HOST_LENGTH = 260;

const rule = mustBe(
  `an http or https URL of at most ${MAX_URL_LENGTH} characters, with a host name that DNS allows`,
);

/** The URL parser's time grows with the square of a host's length, if the host is not ASCII. */
function hasShortHost(url: string): boolean {
  // Like the parser, this skips line breaks, tabs and spare slashes.
  const authority = /^https?:[/\\]*([^/\\?#]*)/i.exec(url.replace(/[\t\n\r]/g, ''))?.[1];
  if (authority === undefined) return false;
  return authority.slice(authority.lastIndexOf('@') + 1).length <= MAX_HOST_LENGTH;
}

export const imageUrl = shortText(MAX_URL_LENGTH, rule)
  .refine(hasShortHost, rule)
  .meta({ format: 'uri' })
  .pipe(z.url({ protocol: /^https?$/, ...rule }));
