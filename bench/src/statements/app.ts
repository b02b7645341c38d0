// A TypeORM app whose timed routes use no cache. BREAKWATER is `off`, `tables` for an app that only
// watches a table, or `methods` for one that also has a cached method.
import { Controller, Get, Injectable, Param } from '@nestjs/common';
import { DataSource, EntitySchema } from 'typeorm';
import {
  BreakwaterModule,
  Cacheable,
  createBreakwaterTables,
  installTriggers,
  watch,
} from '../../../dist/src/lib/index.js';
import { REDIS_URL, servePeer } from '../peers/peer.js';

interface Note {
  id: number;
  text: string;
}

const columns = { id: { type: 'int', primary: true }, text: { type: 'text' } } as const;
const note = new EntitySchema<Note>({ name: 'note', columns });
/** It has no triggers, whose cost the case `triggers` measures. */
const draft = new EntitySchema<Note>({ name: 'draft', columns });
const notes = watch(note, { by: ['id'] });

const url = process.env.DATABASE_URL!;
const dataSource = await new DataSource({
  type: url.startsWith('postgres') ? 'postgres' : 'mysql',
  url,
  entities: [note, draft],
  synchronize: true,
}).initialize();
const { manager } = dataSource;
await manager.save(note, { id: 1, text: 'A note' });

@Injectable()
class Notes {
  @Cacheable({ dependsOn: ([id]) => [notes.where({ id })] })
  find(id: number): Promise<Note | null> {
    return manager.findOneBy(note, { id });
  }
}

@Controller()
class UncachedController {
  @Get('select/:count')
  async select(@Param('count') count: string): Promise<Note | null> {
    for (let left = Number(count); left > 1; left--) await manager.findOneBy(note, { id: 1 });
    return manager.findOneBy(note, { id: 1 });
  }

  /** It matches no row, so the disk does not hide the time that the process takes. */
  @Get('update')
  async update(): Promise<object> {
    await dataSource.transaction((own) => own.update(draft, 1, { text: 'A draft' }));
    return {};
  }
}

const controllers = [UncachedController];
if (process.env.BREAKWATER !== 'off') {
  await createBreakwaterTables(dataSource);
  await installTriggers(dataSource, [notes]);
  const imports = [
    BreakwaterModule.forRoot({ dataSource, redis: { url: REDIS_URL }, keyPrefix: 'bench' }),
    BreakwaterModule.forFeature([notes]),
  ];
  const providers = process.env.BREAKWATER === 'methods' ? [Notes] : [];
  await servePeer({ imports, controllers, providers });
} else {
  await servePeer({ controllers });
}
