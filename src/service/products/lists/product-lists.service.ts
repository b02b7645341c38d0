import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Cache, cacheStatus, InjectCache, type ReadOptions } from '../../../lib/index.js';
import { endOfTurn } from '../../../lib/nest/routes/respond.js';
import { productCache } from '../product.cache.js';
import { listBody, type ListBody } from './list-body.js';
import { ListLimits } from './list-limits.js';
import type { ListQuery } from './list-query.schema.js';
import { hasStatus, inShownOrder, standingOf } from './listed-item.js';
import { Listings } from './listings.js';
import { formatCursor } from './page.js';
import { WarmLists } from './warm-lists.js';

/** A list that has taken longer than this is not read again, so that it still ends in time. */
const SECOND_READ_WITHIN_MS = 100;

export interface ProductList {
  body: ListBody;
  cacheStatus: string;
}

type Lookup = Exclude<ListQuery, { kind: 'batch' }>;

interface Attempt extends ProductList {
  /** The ETag of the list's ids, if one of its products contradicts them. */
  contradicted: string | undefined;
  isMarked: boolean;
}

/** The cache holds each product as JSON, so a list is joined from those, not serialised again. */
@Injectable()
export class ProductListsService {
  /** Lists that a strong read did not put right, as after plain SQL that nothing has recorded. */
  private readonly unrepaired = new LRUCache<string, true>({ max: 1000 });
  private readonly warm = new WarmLists();

  constructor(
    @InjectCache(productCache) private readonly products: Cache,
    private readonly listings: Listings,
    private readonly limits: ListLimits,
  ) {}

  find(query: ListQuery, options: ReadOptions): Promise<ProductList> {
    if (query.kind === 'batch') return this.batch(query.ids, options);
    const warm = options.consistency !== 'strong' && this.warm.answer(query);
    return warm ? endOfTurn().then(() => warm) : this.list(query, options);
  }

  private async batch(ids: string[], options: ReadOptions): Promise<ProductList> {
    const answers = await this.limits.all(ids, (some) => this.products.getMany(some, options));
    const missing = ids.filter((_, index) => answers[index]?.kind === 'absent');
    return {
      body: listBody(answers, `"missing":${JSON.stringify(missing)}`),
      cacheStatus: cacheStatus(answers),
    };
  }

  /**
   * Another instance's write deletes the product's entry within milliseconds, but reaches its lists
   * through the log, which takes longer. A product that contradicts its list gives the write away.
   * A strong read of both then makes them agree.
   */
  private async list(query: Lookup, options: ReadOptions): Promise<ProductList> {
    const beganAt = performance.now();
    const first = await this.read(query, { ...options, beganAt });
    const now = performance.now();
    const hasTime = now - beganAt < SECOND_READ_WITHIN_MS;
    if (!first.contradicted || this.unrepaired.has(first.contradicted)) return first;
    if (first.isMarked || !hasTime) return first;

    const second = await this.read(query, { consistency: 'strong', beganAt: now }).catch(
      () => undefined,
    );
    // The first answer is within the bound, and so is better than a marked one, or none.
    if (!second || second.isMarked) return first;
    if (second.contradicted === first.contradicted) this.unrepaired.set(first.contradicted, true);
    return second;
  }

  private async read(query: Lookup, options: ReadOptions): Promise<Attempt> {
    const { listings, answer, isScan, from } = await (query.kind === 'sku'
      ? this.listings.withSku(query.sku, options)
      : this.listings.onPage(query.page, options));
    const { limit, status } = query.kind === 'sku' ? { ...query, limit: 1 } : query.page;
    const ids = listings.slice(0, limit).map(({ id }) => id);
    const products = await this.limits.thoseThatFit(ids, (some) =>
      this.products.getMany(some, { ...options, keepLocally: !isScan }),
    );

    const standings = products.map((product, index) => standingOf(listings[index]!, product));
    const members = products.filter(
      (product, index) => standings[index] !== 'left' && hasStatus(product, status),
    );
    const next = listings.length > products.length ? listings[products.length - 1] : undefined;
    const isRepriced = query.kind === 'page' && standings.includes('repriced');
    const items = isRepriced ? inShownOrder(members, query.page, next) : members;
    const answers = [answer, ...products];
    const agrees = standings.every((standing) => standing === 'same');
    const body = listBody(items, `"next":${JSON.stringify(next ? formatCursor(next) : null)}`);
    if (from && agrees && answers.every(({ source }) => source === 'local')) {
      this.warm.keep(query, body, [
        { cache: this.products, keys: ids.slice(0, products.length), answers: products },
        { cache: from.cache, keys: [from.key], answers: [answer] },
      ]);
    }
    return {
      body,
      cacheStatus: `${cacheStatus(answers)}; ids=${answer.source}`,
      contradicted: agrees || answer.kind === 'absent' ? undefined : answer.etag,
      isMarked: answers.some(({ source }) => source === 'stale'),
    };
  }
}
