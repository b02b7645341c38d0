// The host's own tests. Jest runs them where it can load Nest, and Node's test runner elsewhere.
import { deepStrictEqual, rejects, strictEqual } from 'node:assert';
import {
  ClassSerializerInterceptor,
  Controller,
  Get,
  type Type,
  UseGuards,
  UseInterceptors,
} from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { Test, type TestingModule } from '@nestjs/testing';
import {
  BreakwaterModule,
  BreakwaterTestingModule,
  Cacheable,
  Cached,
  CacheService,
  enableFastPath,
  installTriggers,
  LockModule,
  Locks,
  RedisConnection,
  Script,
  TestTransactions,
} from 'nestjs-breakwater-core';
import type { EntityManager } from 'typeorm';
import { AppModule } from './app.module.js';
import { notes, topics } from './caches.js';
import { dataSource, Note } from './data-source.js';
import { NotesService } from './notes.service.js';
import { forTerminus } from './terminus.js';

declare function it(name: string, test: () => Promise<void>, timeoutMs?: number): void;
declare function beforeAll(hook: () => Promise<void>, timeoutMs?: number): void;
declare function afterAll(hook: () => Promise<void>): void;

const TIMEOUT_MS = 60_000;

beforeAll(async () => {
  await dataSource.initialize();
  await installTriggers(dataSource, [notes, topics]);
}, TIMEOUT_MS);

afterAll(() => dataSource.destroy());

function check(name: string, test: () => Promise<void>): void {
  it(name, test, TIMEOUT_MS);
}

function compileWith(controller: Type): Promise<TestingModule> {
  const useFactory = () => ({ load: async () => new Map() });
  const imports = [AppModule, BreakwaterModule.forFeature({ name: 'secret', useFactory })];
  return Test.createTestingModule({ imports, controllers: [controller] }).compile();
}

function checkBooted(name: string, test: (module: TestingModule) => Promise<void>): void {
  check(name, async () => {
    const module = await Test.createTestingModule({ imports: [AppModule] }).compile();
    await module.init();
    await test(module).finally(() => module.close());
  });
}

checkBooted('reads its own write through the real library', async (module) => {
  const service = module.get(NotesService);
  strictEqual(await service.titleOf(1), undefined);
  await service.save({ id: 1, topic: 'sea', title: 'Tides' });
  strictEqual(await service.titleOf(1), 'Tides');
});

checkBooted('does not store what a method read inside a transaction', async (module) => {
  const runner = dataSource.createQueryRunner();
  await runner.startTransaction();
  await runner.manager.insert(Note, { id: 2, topic: 'sea', title: 'Never committed' });
  const count = (manager: EntityManager): Promise<number> =>
    module
      .get(CacheService)
      .getOrLoad({ name: 'count', key: 2, dependsOn: () => [] }, () =>
        manager.countBy(Note, { id: 2 }),
      );
  const inside = await count(runner.manager);
  await runner.rollbackTransaction();
  await runner.release();

  deepStrictEqual([inside, await count(dataSource.manager)], [1, 0]);
});

checkBooted('runs a new script while another command waits to be sent', async (module) => {
  const redis = module.get(RedisConnection);
  const replies = [redis.run((client) => client.ping()), redis.eval(new Script('return 7'), [])];
  deepStrictEqual(await Promise.all(replies), ['PONG', 7]);
});

check('caches a bare method, with one module line and no Redis', async () => {
  class Titles {
    @Cacheable()
    of(topic: string): Promise<Note[]> {
      return dataSource.manager.findBy(Note, { topic });
    }
  }
  const imports = [BreakwaterModule.forRootAsync({ useFactory: () => ({ dataSource }) })];
  const module = await Test.createTestingModule({ imports, providers: [Titles] }).compile();
  await module.init();
  try {
    const explained = () => module.get(CacheService).explain()[0]!;
    while (explained().hits === 0) await module.get(Titles).of('air');
    await dataSource.manager.insert(Note, { id: 3, topic: 'air', title: 'Wind' });

    strictEqual((await module.get(Titles).of('air'))[0]?.title, 'Wind');
    strictEqual(
      JSON.stringify(explained().dependsOn),
      '[{"table":"notes","columns":["topic"],"whole":{}}]',
    );
  } finally {
    await module.close();
  }
});

check('takes a lock with no database', async () => {
  const redis = { url: process.env.REDIS_URL!, timeoutMs: 2000 };
  const imports = [BreakwaterModule.forRoot({ redis }), LockModule.forRoot({ locks: { job: {} } })];
  const module = await Test.createTestingModule({ imports }).compile();
  await module.init();
  const held = module.get(Locks).withLock({ name: 'job' }, 'one', async () => 'done');

  strictEqual(await held.finally(() => module.close()), 'done');
});

check('records a write with the testing module', async () => {
  const builder = Test.createTestingModule({ imports: [AppModule] });
  const module = await BreakwaterTestingModule.override(builder).compile();
  const transactions = module.get(TestTransactions);
  transactions.useManager({ insert: async () => undefined });

  await module.get(NotesService).addTopic('sea');

  deepStrictEqual(transactions.recorded, [{ table: topics, after: { name: 'sea' } }]);
});

check('stops the boot if a serializer would come too late', async () => {
  class OwnSerializer extends ClassSerializerInterceptor {}
  @Controller()
  @UseInterceptors(OwnSerializer)
  class Serialized {
    @Get(':id')
    @Cached('secret')
    find(): void {}
  }
  const module = await compileWith(Serialized);

  await rejects(module.init(), /cached as JSON before OwnSerializer sees it/);
});

check('stops the boot if the fast path would bypass a guard', async () => {
  class Auth {
    canActivate = (): boolean => false;
  }
  @Controller()
  @UseGuards(Auth)
  class Guarded {
    @Get(':id')
    @Cached('secret')
    find(): void {}
  }
  const app = (await compileWith(Guarded)).createNestApplication(new FastifyAdapter());
  enableFastPath(app);

  await rejects(app.init(), /Guarded.find, because it would bypass the guard Auth/);
});

check('fails a health check for a report that is down', async () => {
  const imports = [TerminusModule.forRoot({ logger: false })];
  const module = await Test.createTestingModule({ imports }).compile();
  const down = () => forTerminus({ traffic: { status: 'down' } });

  await rejects(module.get(HealthCheckService).check([down]), { status: 503 });
});
