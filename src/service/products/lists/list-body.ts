import { type Answer, etagOf } from '../../../lib/index.js';

export interface ListBody {
  /** A string that waits for a slow client is held twice: on the heap, and encoded for the socket. */
  bytes: Buffer;
  etag: string;
}

/** `rest` is the JSON that follows the items, such as `"next":null`. */
export function listBody(items: Answer[], rest: string): ListBody {
  const bodies = items.flatMap((answer) => (answer.kind === 'found' ? answer.body : []));
  const json = `{"items":[${bodies.join(',')}],${rest}}`;
  return { bytes: Buffer.from(json), etag: etagOf(json) };
}
