import { Injectable } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import {
  BreakwaterTestingModule,
  CacheService,
  defineCache,
  keys,
  TestTransactions,
  Transactions,
} from '../../src/lib/index.js';

abstract class PostRepository {
  abstract find(id: number): Promise<{ title: string; postedAt: Date } | null>;
}

const postCache = defineCache({
  name: 'post',
  key: keys.integer,
  inject: [PostRepository],
  loadOne: (id, repository) => repository.find(id),
  dependsOn: () => [],
});

@Injectable()
class PostsService {
  constructor(
    private readonly caches: CacheService,
    private readonly transactions: Transactions,
  ) {}

  find(id: number) {
    return this.caches.get(postCache, id);
  }

  rename(id: number, title: string) {
    return this.transactions.run(async (tx) => {
      await tx.manager.update('post', id, { title });
      tx.invalidate(postCache, id);
    });
  }
}

describe('PostsService', () => {
  const repository = { find: async () => ({ title: 'Hello', postedAt: new Date(0) }) };
  const compile = () =>
    Test.createTestingModule({
      imports: [BreakwaterTestingModule],
      providers: [PostsService, { provide: PostRepository, useValue: repository }],
    }).compile();

  it('gives a post as the cache would, with its date as text', async () => {
    const posts = (await compile()).get(PostsService);

    expect(await posts.find(7)).toEqual({ title: 'Hello', postedAt: '1970-01-01T00:00:00.000Z' });
  });

  it('invalidates a post that it renames', async () => {
    const module = await compile();
    const transactions = module.get(TestTransactions);
    transactions.useManager({ update: jest.fn() });

    await module.get(PostsService).rename(7, 'Goodbye');

    expect(transactions.invalidated).toEqual([{ cache: 'post', keys: ['7'] }]);
  });
});
