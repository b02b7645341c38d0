// What the forum shows. Breakwater's contenders add a bare decorator to each method.
import { Injectable } from '@nestjs/common';
import { DataSource, type FindOptionsOrder, In } from 'typeorm';
import { Comment, Story, User } from './entities.js';

const STORIES_ON_A_PAGE = 25;
const COMMENTS_ON_A_PAGE = 40;

@Injectable()
export class Pages {
  constructor(private readonly dataSource: DataSource) {}

  async story(id: number): Promise<Story | undefined> {
    const [story] = await this.dataSource.manager.find(Story, {
      where: { id },
      relations: { author: true, tags: true, comments: { author: true } },
      order: { comments: { id: 'ASC' }, tags: { id: 'ASC' } },
    });
    return story;
  }

  front(): Promise<Story[]> {
    return this.stories({ hotness: 'DESC', id: 'DESC' });
  }

  recent(): Promise<Story[]> {
    return this.stories({ id: 'DESC' });
  }

  comments(): Promise<Comment[]> {
    return this.dataSource.manager
      .createQueryBuilder(Comment, 'comment')
      .leftJoinAndSelect('comment.author', 'author')
      .leftJoin('comment.story', 'story')
      .addSelect(['story.id', 'story.title'])
      .orderBy('comment.id', 'DESC')
      .limit(COMMENTS_ON_A_PAGE)
      .getMany();
  }

  async user(id: number): Promise<{ user: User | null; stories: number; comments: number }> {
    const { manager } = this.dataSource;
    const select = { id: true, name: true, about: true, karma: true, joinedAt: true };
    return {
      user: await manager.findOne(User, { where: { id }, select }),
      stories: await manager.countBy(Story, { authorId: id }),
      comments: await manager.countBy(Comment, { authorId: id }),
    };
  }

  /** The ids come first. With `take` and relations in one call, TypeORM would join every story. */
  private async stories(order: FindOptionsOrder<Story>): Promise<Story[]> {
    const { manager } = this.dataSource;
    const first = await manager.find(Story, {
      select: { id: true },
      order,
      take: STORIES_ON_A_PAGE,
    });
    return manager.find(Story, {
      where: { id: In(first.map(({ id }) => id)) },
      relations: { author: true, tags: true },
      order: { ...order, tags: { id: 'ASC' } },
    });
  }
}

export const PAGES = ['story', 'front', 'recent', 'comments', 'user'] as const;
export type PageName = (typeof PAGES)[number];
