import { Injectable } from '@nestjs/common';
import { Cache, cacheStatus, Gate, InjectCache, type ReadOptions } from '../lib/index.js';
import type { ListQuery } from './list-query.schema.js';
import { ListLimits } from './lists/list-limits.js';
import { ProductsRepository } from './products.repository.js';

export interface ProductList {
  json: string;
  cacheStatus: string;
}

@Injectable()
export class ProductListsService {
  constructor(
    @InjectCache('product') private readonly cache: Cache,
    private readonly gate: Gate,
    private readonly repository: ProductsRepository,
    private readonly limits: ListLimits,
  ) {}

  find(query: ListQuery, options?: ReadOptions): Promise<ProductList> {
    return query.kind === 'batch'
      ? this.batch(query.ids, options)
      : this.page(query.after, query.limit);
  }

  /** The cache holds each product as JSON, so the answer is joined, not serialised again. */
  private async batch(ids: string[], options?: ReadOptions): Promise<ProductList> {
    const answers = await this.limits.batch(ids, (some) => this.cache.getMany(some, options));
    const items = answers.flatMap((answer) => (answer.kind === 'found' ? answer.body : []));
    const missing = ids.filter((_, index) => answers[index]?.kind === 'absent');
    return {
      json: `{"items":[${items.join(',')}],"missing":${JSON.stringify(missing)}}`,
      cacheStatus: cacheStatus(answers),
    };
  }

  /** Not cached, since any write may change any page. One extra row tells if more follow. */
  private async page(after: string | undefined, limit: number): Promise<ProductList> {
    const { found, items } = await this.limits.page({ after, limit }, () =>
      this.gate.run(() => this.repository.findAfter(after, limit + 1)),
    );
    const next = found.length > items.length ? found[items.length - 1]!.id : null;
    return {
      json: `{"items":[${items.join(',')}],"next":${JSON.stringify(next)}}`,
      cacheStatus: 'breakwater; fwd=bypass; detail=origin',
    };
  }
}
