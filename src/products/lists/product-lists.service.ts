import { Injectable } from '@nestjs/common';
import { type Answer, Cache, cacheStatus, InjectCache, type ReadOptions } from '../../lib/index.js';
import { ListLimits } from './list-limits.js';
import type { ListQuery } from './list-query.schema.js';
import { standingOf } from './listed-item.js';
import { type Listed, Listings } from './listings.js';
import { formatCursor } from './page.js';

/** A list that has taken longer than this is not read again, so that it still ends in time. */
const SECOND_READ_WITHIN_MS = 100;

export interface ProductList {
  json: string;
  cacheStatus: string;
}

type FindIds = (options: ReadOptions) => Promise<Listed>;

/** The cache holds each product as JSON, so a list is joined from those, not serialised again. */
@Injectable()
export class ProductListsService {
  constructor(
    @InjectCache('product') private readonly products: Cache,
    private readonly listings: Listings,
    private readonly limits: ListLimits,
  ) {}

  find(query: ListQuery, options: ReadOptions): Promise<ProductList> {
    if (query.kind === 'batch') return this.batch(query.ids, options);
    if (query.kind === 'sku') {
      return this.list((how) => this.listings.withSku(query.sku, how), 1, options);
    }
    return this.list((how) => this.listings.onPage(query.page, how), query.page.limit, options);
  }

  private async batch(ids: string[], options: ReadOptions): Promise<ProductList> {
    const answers = await this.limits.all(ids, (some) => this.products.getMany(some, options));
    const missing = ids.filter((_, index) => answers[index]?.kind === 'absent');
    return {
      json: `{"items":${joined(answers)},"missing":${JSON.stringify(missing)}}`,
      cacheStatus: cacheStatus(answers),
    };
  }

  /**
   * Another instance's write deletes the product's entry within milliseconds, but reaches its lists
   * through the log, which takes longer. A product that contradicts its list gives the write away.
   * A strong read of both then makes them agree.
   */
  private async list(findIds: FindIds, limit: number, options: ReadOptions): Promise<ProductList> {
    const beganAt = performance.now();
    const first = await this.read(findIds, limit, { ...options, beganAt });
    const now = performance.now();
    if (first.agrees || first.isMarked || now - beganAt > SECOND_READ_WITHIN_MS) return first;
    const strongly = { consistency: 'strong', beganAt: now } as const;
    // The first answer is within the bound, and so is better than a marked one, or none.
    const second = await this.read(findIds, limit, strongly).catch(() => first);
    return second.isMarked ? first : second;
  }

  private async read(
    findIds: FindIds,
    limit: number,
    options: ReadOptions,
  ): Promise<ProductList & { agrees: boolean; isMarked: boolean }> {
    const { listings, answer } = await findIds(options);
    const ids = listings.slice(0, limit).map(({ id }) => id);
    const products = await this.limits.thoseThatFit(ids, (some) =>
      this.products.getMany(some, options),
    );
    const standings = products.map((product, index) => standingOf(listings[index]!, product));
    const items = products.filter((_, index) => standings[index] !== 'left');
    const next =
      listings.length > products.length ? formatCursor(listings[products.length - 1]!) : null;
    const answers = [answer, ...products];
    return {
      json: `{"items":${joined(items)},"next":${JSON.stringify(next)}}`,
      cacheStatus: `${cacheStatus(answers)}; ids=${answer.source}`,
      agrees: standings.every((standing) => standing === 'same'),
      isMarked: answers.some(({ source }) => source === 'stale'),
    };
  }
}

function joined(answers: Answer[]): string {
  return `[${answers.flatMap((answer) => (answer.kind === 'found' ? answer.body : [])).join(',')}]`;
}
