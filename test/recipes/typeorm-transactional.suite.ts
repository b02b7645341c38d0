import { Entity, PrimaryColumn } from 'typeorm';
import {
  addTransactionalDataSource,
  initializeTransactionalContext,
  runInTransaction,
} from 'typeorm-transactional';
import { BreakwaterModule, CacheService, watch } from '../../src/lib/index.js';
import { entityServers } from '../support/host-database.js';
import { latch } from '../support/index.js';
import { keptLog } from '../support/kept-log.js';
import { startHostApp, untilTrusted } from '../support/host-app.js';
import {
  Task,
  taskById,
  tasks,
  TasksModule,
  TasksService,
} from './typeorm-transactional.recipe.js';

@Entity()
class Note {
  @PrimaryColumn('int') id;
}
const notes = watch(Note);

/** The package takes one driver for the life of the process, so each has a test file of its own. */
export function describeRecipeOn(storageDriver) {
  const logger = keptLog();
  let servers, caches, service;
  let id = 0;
  let ann, bob;

  beforeAll(async () => {
    initializeTransactionalContext({ storageDriver });
    servers = await entityServers([Task, Note], [tasks, notes]);
    addTransactionalDataSource(servers.dataSource);
    const { app } = await startHostApp(
      { imports: [...servers.imports, TasksModule, BreakwaterModule.forFeature([notes])] },
      { logger },
    );
    await untilTrusted(app);
    [caches, service] = [app.get(CacheService), app.get(TasksService)];
  });
  // Every test has a task of Ann's that nothing has read yet.
  beforeEach(async () => {
    id++;
    [ann, bob] = [`ann${id}`, `bob${id}`];
    await servers.database.query('INSERT INTO task (id, owner) VALUES (?, ?)', [id, ann]);
  });
  afterEach(() => expect(logger.lines).toEqual([]));

  const read = async (options) => ({
    owner: (await caches.get(taskById, id, options)).owner,
    counts: [await service.countOf(ann), await service.countOf(bob)],
  });
  const cached = () => servers.hit('task', read);
  const withAnn = () => ({ owner: ann, counts: [1, 0] });
  const withBob = () => ({ owner: bob, counts: [0, 1] });

  const UNDO = new Error('Undo');
  const rolledBack = (work) =>
    expect(runInTransaction(() => work().then(() => Promise.reject(UNDO)))).rejects.toBe(UNDO);

  it('shows the writer its write at once', async () => {
    expect(await cached()).toEqual(withAnn());
    await service.assign(id, bob);
    expect(await read()).toEqual(withBob());
    expect(await cached()).toEqual(withBob());
  });

  it('invalidates nothing on a rollback', async () => {
    await cached();
    await rolledBack(() => service.assign(id, bob));
    const before = servers.selects('task');
    // A strong read waits for every change that has been recorded.
    expect(await read({ consistency: 'strong' })).toEqual(withAnn());
    expect(servers.selects('task')).toBe(before);
  });

  it('shows a transaction its own write, and stores nothing that is not committed', async () => {
    await rolledBack(async () => {
      await service.assign(id, bob);
      expect(await read()).toEqual(withBob());
    });
    expect(await read()).toEqual(withAnn());
  });

  it('stores nothing from an old snapshot', async () => {
    const [hasSnapshot, hasCommitted] = [latch(), latch()];
    const reader = runInTransaction(async () => {
      await servers.dataSource.manager.count(Task);
      hasSnapshot.open();
      await hasCommitted.opened;
      return read();
    });
    await hasSnapshot.opened;
    await service.assign(id, bob);
    hasCommitted.open();

    expect(await reader).toEqual(withAnn());
    expect(await read()).toEqual(withBob());
  });

  it('does not keep what others loaded before the commit', async () => {
    const [hasWritten, mayCommit] = [latch(), latch()];
    const writer = runInTransaction(async () => {
      await service.assign(id, bob);
      hasWritten.open();
      await mayCommit.opened;
    });
    await hasWritten.opened;
    expect(await read()).toEqual(withAnn());
    mayCommit.open();
    await writer;
    expect(await read()).toEqual(withBob());
  });

  it('needs no call in the write when the table has triggers', async () => {
    const { manager } = servers.dataSource;
    const count = (consistency) =>
      caches.getOrLoad({ name: 'notes', consistency, dependsOn: () => [notes.all()] }, () =>
        manager.count(Note),
      );
    const insert = () => servers.dataSource.manager.insert(Note, { id });
    await servers.hit('note', count);

    await rolledBack(insert);
    const before = servers.selects('note');
    expect(await count('strong')).toBe(0);
    expect(servers.selects('note')).toBe(before);
    await runInTransaction(insert);
    expect(await count()).toBe(1);
  });
}
