import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Cacheable } from 'nestjs-breakwater'; // +
import { type EntityManager, In, Repository } from 'typeorm';
import { Article, Tag, User } from './entities';
import { orNotFound } from './input';

const LIST_LENGTH = 20;

export type Draft = Pick<Article, 'slug' | 'title' | 'body'> & { tagNames: string[] };

export interface TagCount {
  name: string;
  count: number;
}

@Injectable()
export class ArticlesService {
  constructor(
    @InjectRepository(Article) private readonly articles: Repository<Article>,
    @InjectRepository(Tag) private readonly tags: Repository<Tag>,
    @InjectRepository(User) private readonly users: Repository<User>,
  ) {}

  /** The article, with its author and its tags. */
  @Cacheable() // +
  find(slug: string): Promise<Article | null> {
    return this.articles.findOneBy({ slug });
  }

  /** The tag with its newest articles, and the author of each. */
  @Cacheable() // +
  listByTag(name: string): Promise<Tag | null> {
    return this.tags
      .createQueryBuilder('tag')
      .leftJoinAndSelect('tag.articles', 'article')
      .leftJoinAndSelect('article.author', 'author')
      .where({ name })
      .orderBy('article.id', 'DESC')
      .limit(LIST_LENGTH)
      .getOne();
  }

  /** The user with their newest articles. */
  @Cacheable() // +
  listByAuthor(name: string): Promise<User | null> {
    return this.users
      .createQueryBuilder('user')
      .leftJoinAndSelect('user.articles', 'article')
      .where({ name })
      .orderBy('article.id', 'DESC')
      .limit(LIST_LENGTH)
      .getOne();
  }

  /** How many articles each tag has. */
  @Cacheable() // +
  async countByTag(): Promise<TagCount[]> {
    const rows: { name: string; count: string }[] = await this.tags.query(`
      SELECT name, COUNT(article_id) AS count
      FROM tags LEFT JOIN article_tags ON tag_id = id
      GROUP BY id, name ORDER BY count DESC, name`);
    return rows.map(({ name, count }) => ({ name, count: Number(count) }));
  }

  publish(authorId: number, { tagNames, ...fields }: Draft): Promise<Article> {
    return this.articles.manager.transaction(async (manager) => {
      const tags = await this.findOrCreateTags(manager, tagNames);
      return manager.getRepository(Article).save({ ...fields, authorId, tags });
    });
  }

  edit(id: number, { tagNames, ...fields }: Draft): Promise<Article> {
    return this.articles.manager.transaction(async (manager) => {
      const repository = manager.getRepository(Article);
      const article = await orNotFound(repository.findOneBy({ id }));
      const tags = await this.findOrCreateTags(manager, tagNames);
      return repository.save(Object.assign(article, fields, { tags }));
    });
  }

  /** The database deletes the article's comments, favourites and links to tags. */
  async remove(id: number): Promise<void> {
    await this.articles.createQueryBuilder().delete().where({ id }).execute();
  }

  private async findOrCreateTags(manager: EntityManager, names: string[]): Promise<Tag[]> {
    const rows = names.map((name) => ({ name }));
    await manager.createQueryBuilder().insert().into(Tag).values(rows).orIgnore().execute();
    return manager.findBy(Tag, { name: In(names) });
  }
}
