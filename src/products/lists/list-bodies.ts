import { LRUCache } from 'lru-cache';
import { type Answer, etagOf } from '../../lib/index.js';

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

/**
 * Joining, hashing and encoding a page costs more than reading it, so the bodies of recent pages are
 * kept. Each is found by the ETags of the products that were just read for it. So it needs no
 * invalidation: when a product changes, its page is looked up under another key.
 */
export class RecentBodies {
  private readonly bodies = new LRUCache<string, ListBody>({
    maxSize: 8 * 2 ** 20,
    maxEntrySize: 256 * 1024,
    sizeCalculation: ({ bytes }, key) => bytes.length + key.length,
  });

  of(items: Answer[], rest: string): ListBody {
    const key = items.map((answer) => (answer.kind === 'found' ? answer.etag : '')).join('') + rest;
    const known = this.bodies.get(key);
    if (known) return known;
    const body = listBody(items, rest);
    this.bodies.set(key, body);
    return body;
  }
}
