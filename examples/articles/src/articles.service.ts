import { Injectable, NotFoundException } from '@nestjs/common';
import { instanceToPlain } from 'class-transformer'; // +
import { type CacheDefinition, Transactions } from 'nestjs-breakwater'; // +
import { In } from 'typeorm'; // +
import { Article } from './article.entity';
import { dataSource } from './data-source';
import { toSlug } from './slug';

const articles = dataSource.getRepository(Article);

export const articleCache: CacheDefinition<Article> = { // +
  parseKey: toSlug, // +
  load: async (slugs) => new Map((await articles.findBy({ slug: In(slugs) })).map((row) => [row.slug, row])), // +
  serialize: instanceToPlain, // +
}; // +

@Injectable()
export class ArticlesService {
  constructor(private readonly transactions: Transactions) {} // +

  async find(slug: string): Promise<Article> {
    const article = await articles.findOneBy({ slug: toSlug(slug) });
    if (!article) throw new NotFoundException();
    return article;
  }

  async save(slug: string, title: string): Promise<void> {
    await this.transactions.run(async (tx) => { // +
      await tx.manager.upsert(Article, { slug: toSlug(slug), title }, ['slug']); // +
      tx.invalidate('article', slug); // +
    }); // +
  }
}
