import { randomBytes } from 'node:crypto';
import type { IncomingMessage } from 'node:http';

export const REQUEST_ID_HEADER = 'x-request-id';
/** Safe to repeat in a header and in a line of the log. */
const SANE_ID = /^[\w.:=+/-]{1,128}$/;

const processId = randomBytes(6).toString('hex');
let requests = 0;

/** The caller's id if it is sane; else one that is unique in the fleet, and cheaper than a UUID. */
export function requestIdOf({ headers }: IncomingMessage): string {
  const sent = headers[REQUEST_ID_HEADER];
  return typeof sent === 'string' && SANE_ID.test(sent) ? sent : `${processId}-${++requests}`;
}
