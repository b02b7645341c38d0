import { Injectable, Module } from '@nestjs/common';
import { Column, DataSource, Entity, In, PrimaryColumn } from 'typeorm';
import { Transactional } from 'typeorm-transactional';
import {
  BreakwaterModule,
  Cacheable,
  defineCache,
  keys,
  Transactions,
  watch,
} from '../../src/lib/index.js';

@Entity()
export class Task {
  @PrimaryColumn() id!: number;
  @Column() owner!: string;
}

export const tasks = watch(Task, { by: ['id', 'owner'], recordedBy: 'app' });

// Only committed rows are stored. A caller inside a transaction runs this loader itself.
export const taskById = defineCache({
  name: 'task',
  key: keys.integer,
  inject: [DataSource],
  load: async (ids, db) =>
    (await db.manager.findBy(Task, { id: In(ids) })).map((task) => [task.id, task] as const),
  dependsOn: (id) => [tasks.where({ id })],
});

@Injectable()
export class TasksService {
  constructor(
    private readonly db: DataSource,
    private readonly transactions: Transactions,
  ) {}

  // Inside a transaction this method is not cached, so it sees that transaction's writes.
  @Cacheable({ dependsOn: ([owner]) => [tasks.where({ owner })] })
  countOf(owner: string): Promise<number> {
    return this.db.manager.countBy(Task, { owner });
  }

  @Transactional()
  async assign(id: number, owner: string): Promise<void> {
    const lock = { mode: 'pessimistic_write' } as const;
    const before = await this.db.manager.findOneOrFail(Task, { where: { id }, lock });
    await this.db.manager.update(Task, id, { owner });
    // This joins the open transaction. The change counts only if that transaction commits.
    await this.transactions.run(async (tx) => tx.updated(tasks, before, { owner }));
  }
}

@Module({ imports: [BreakwaterModule.forFeature([tasks, taskById])], providers: [TasksService] })
export class TasksModule {}
