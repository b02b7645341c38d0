import { Injectable } from '@nestjs/common';
import { type Answer, Cache, InjectCache, type ReadOptions } from '../../../lib/index.js';
import { canBeRuledOut, type Catalogue, PageFilter } from './catalogue.js';
import {
  catalogueCache,
  firstPageCache,
  laterPageCache,
  pageKey,
  skuCache,
} from './list.caches.js';
import type { Listing, Page } from './page.js';

/** Which products a list has, and the cache's answer that says so. */
export interface Listed {
  listings: Listing[];
  answer: Answer;
  /** Where that answer is kept. Missing if the catalogue has ruled the page out. */
  from?: { cache: Cache; key: string };
  /** Nobody has asked for it lately, and perhaps nobody will again. */
  isScan?: boolean;
}

/** The first step of a page or a lookup by SKU: it finds the ids. */
@Injectable()
export class Listings {
  /** Made from the catalogue as it was last read, which may be long ago. */
  private last: { filter: PageFilter; etag: string } | undefined;

  constructor(
    @InjectCache(firstPageCache) private readonly firstPages: Cache<Listing[]>,
    @InjectCache(laterPageCache) private readonly laterPages: Cache<Listing[]>,
    @InjectCache(skuCache) private readonly skus: Cache<Listing[]>,
    @InjectCache(catalogueCache) private readonly catalogue: Cache<Catalogue>,
  ) {}

  withSku(sku: string, options: ReadOptions): Promise<Listed> {
    return read(this.skus, sku, options);
  }

  async onPage(page: Page, options: ReadOptions): Promise<Listed> {
    const proof = await this.proofThatEmpty(page, options);
    if (proof) return { listings: [], answer: proof };
    const mayBeMadeUp = page.after !== undefined || this.last?.filter.isUnusual(page) === true;
    const listed = await read(
      mayBeMadeUp ? this.laterPages : this.firstPages,
      pageKey.format(page),
      options,
    );
    return { ...listed, isScan: mayBeMadeUp && listed.answer.source === 'origin' };
  }

  /**
   * An old filter may say "maybe", since the page's own cache then decides. So real pages do not
   * reload the catalogue after a write. Before the filter says "empty", the catalogue is read again.
   */
  private async proofThatEmpty(page: Page, options: ReadOptions): Promise<Answer | undefined> {
    const oldFilterSaysMaybe = this.last !== undefined && !this.last.filter.rulesOut(page);
    if (oldFilterSaysMaybe || !canBeRuledOut(page)) return undefined;
    // Without the catalogue, the page may still have a copy of its own.
    const answer = await this.catalogue.get('all', options).catch(() => undefined);
    if (answer?.kind !== 'found') return undefined;
    if (answer.etag !== this.last?.etag) {
      this.last = { filter: new PageFilter(this.catalogue.decode(answer)), etag: answer.etag };
    }
    return this.last.filter.rulesOut(page) ? answer : undefined;
  }
}

async function read(cache: Cache<Listing[]>, key: string, options: ReadOptions): Promise<Listed> {
  const answer = await cache.get(key, options);
  const listings = answer.kind === 'found' ? cache.decode(answer) : [];
  return { listings, answer, from: { cache, key: cache.parseKey(key) } };
}
