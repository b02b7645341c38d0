import { LRUCache } from 'lru-cache';
import { type Answer, type Cache, cacheStatus } from '../../../lib/index.js';
import type { ListBody } from './list-body.js';
import type { ListQuery } from './list-query.schema.js';

/** Some keys of one cache, and the answers that a list was made from. */
export interface Part {
  cache: Cache;
  keys: string[];
  answers: Answer[];
}

interface WarmList {
  body: ListBody;
  parts: { cache: Cache; keys: string[]; etags: (string | undefined)[] }[];
}

/**
 * Joining, hashing and encoding a page costs much more than reading it, so the bodies of recent pages
 * are kept. This is no cache that could go stale. Each time, the page's ids and every product are read
 * from their own caches, with the usual check. The body is used only if none of them has changed.
 */
export class WarmLists {
  private readonly lists = new LRUCache<ListQuery, WarmList>({
    max: 1000,
    maxSize: 8 * 2 ** 20,
    maxEntrySize: 256 * 1024,
    sizeCalculation: ({ body }) => body.bytes.length,
  });

  keep(query: ListQuery, body: ListBody, parts: Part[]): void {
    const byEtag = parts.map(({ answers, ...part }) => ({ ...part, etags: answers.map(etagOf) }));
    this.lists.set(query, { body, parts: byEtag });
  }

  /** Gives nothing unless every part has a current copy in this process. */
  answer(query: ListQuery): { body: ListBody; cacheStatus: string } | undefined {
    const warm = this.lists.get(query);
    if (!warm) return undefined;
    const read: Answer[] = [];
    for (const { cache, keys, etags } of warm.parts) {
      const answers = cache.peekAll(keys);
      if (!answers?.every((answer, index) => etagOf(answer) === etags[index])) {
        this.lists.delete(query);
        return undefined;
      }
      read.unshift(...answers);
    }
    return { body: warm.body, cacheStatus: `${cacheStatus(read)}; ids=local` };
  }
}

function etagOf(answer: Answer): string | undefined {
  return answer.kind === 'found' ? answer.etag : undefined;
}
