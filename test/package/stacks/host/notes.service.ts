import { ConflictException, Injectable } from '@nestjs/common';
import { Cacheable, CacheService, Transactions } from 'nestjs-breakwater-core';
import { noteCache, notes, topics } from './caches.js';
import { dataSource, Note, Topic } from './data-source.js';

@Injectable()
export class NotesService {
  private loads = 0;

  constructor(
    private readonly caches: CacheService,
    private readonly transactions: Transactions,
  ) {}

  async titleOf(id: number): Promise<string | undefined> {
    return (await this.caches.get(noteCache, id))?.title;
  }

  /** `load` stays the same for as long as the answer comes from the cache. */
  @Cacheable({ dependsOn: ([name]) => [topics.where({ name }), notes.where({ topic: name })] })
  async topic(name: string): Promise<{ exists: boolean; notes: Note[]; load: number }> {
    return {
      exists: (await dataSource.manager.countBy(Topic, { name })) > 0,
      notes: await dataSource.manager.find(Note, { where: { topic: name }, order: { id: 'ASC' } }),
      load: ++this.loads,
    };
  }

  /** An ordinary write, which only the triggers record. */
  async save(note: Note): Promise<void> {
    await dataSource.manager.save(Note, note);
  }

  /** This table has no triggers, so Breakwater must notice the statement. */
  async saveTopic(name: string): Promise<void> {
    await dataSource.manager.save(Topic, { name });
  }

  /** The topic `banned` is written too, and then rolled back. */
  addTopic(name: string): Promise<void> {
    return this.transactions.run(async (tx) => {
      await tx.transaction(async (inner) => {
        await inner.manager.insert(Topic, { name });
        inner.inserted(topics, { name });
      });
      if (name === 'banned') throw new ConflictException();
    });
  }
}
