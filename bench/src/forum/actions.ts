// What the forum's members do. Each action gives the pages that it has changed, which only
// bentocache and the check for stale answers need.
import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { Comment, Story, User, Vote } from './entities.js';
import type { PageName } from './pages.js';

export type ChangedPage = `${PageName}/${number | ''}`;

const STORY_LISTS: ChangedPage[] = ['front/', 'recent/'];
const HOTNESS_OF_A_VOTE = 5;

@Injectable()
export class Actions {
  constructor(private readonly dataSource: DataSource) {}

  voteOnStory(voterId: number, id: number): Promise<ChangedPage[]> {
    return this.dataSource.transaction(async (manager) => {
      const { authorId } = await manager.findOneByOrFail(Story, { id });
      await manager.update(Story, id, {
        score: () => 'score + 1',
        hotness: () => `hotness + ${HOTNESS_OF_A_VOTE}`,
      });
      await manager.increment(User, { id: authorId }, 'karma', 1);
      await manager.insert(Vote, { voterId, storyId: id });
      return [`story/${id}`, `user/${authorId}`, ...STORY_LISTS];
    });
  }

  voteOnComment(voterId: number, id: number): Promise<ChangedPage[]> {
    return this.dataSource.transaction(async (manager) => {
      const { authorId, storyId } = await manager.findOneByOrFail(Comment, { id });
      await manager.increment(Comment, { id }, 'score', 1);
      await manager.increment(User, { id: authorId }, 'karma', 1);
      await manager.insert(Vote, { voterId, storyId, commentId: id });
      return [`story/${storyId}`, `user/${authorId}`, 'comments/'];
    });
  }

  comment(authorId: number, storyId: number): Promise<ChangedPage[]> {
    return this.dataSource.transaction(async (manager) => {
      await manager.increment(Story, { id: storyId }, 'commentCount', 1);
      const body = `A new thought on story ${storyId}.`;
      await manager.insert(Comment, { authorId, storyId, body, score: 1, createdAt: new Date() });
      return [`story/${storyId}`, `user/${authorId}`, 'comments/', ...STORY_LISTS];
    });
  }

  async submit(authorId: number, hotness: number): Promise<ChangedPage[]> {
    const { id } = await this.dataSource.manager.save(Story, {
      authorId,
      title: 'Something new',
      url: 'https://example.com/new',
      score: 1,
      hotness,
      commentCount: 0,
      createdAt: new Date(),
      tags: [{ id: 1 }],
    });
    return [`story/${id}`, `user/${authorId}`, ...STORY_LISTS];
  }

  async logIn(id: number): Promise<ChangedPage[]> {
    await this.dataSource.manager.findOneByOrFail(User, { name: `member${id}` });
    return [];
  }
}

export type ActionName = keyof Actions;
