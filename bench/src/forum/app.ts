// One instance of the forum. CACHE is `none`, `breakwater`, `bentocache` or `bentocache-tags`.
import { Controller, Get, type ModuleMetadata, Param, Post } from '@nestjs/common';
import mysql from 'mysql2';
import pg from 'pg';
import { DataSource } from 'typeorm';
import { BreakwaterModule, Cacheable } from '../../../dist/src/lib/index.js';
import { createBento } from '../peers/bento.js';
import { REDIS_URL, servePeer, TTL_MS } from '../peers/peer.js';
import { connect } from '../servers.js';
import { type ActionName, Actions, type ChangedPage } from './actions.js';
import { entities } from './entities.js';
import { type PageName, PAGES, Pages } from './pages.js';

const { CACHE, DATABASE_URL, REDIS_KEY_PREFIX: keyPrefix } = process.env;
const dataSource = await connect(DATABASE_URL!, { entities });
const bento = CACHE!.startsWith('bentocache') ? createBento() : undefined;
const hasTags = CACHE === 'bentocache-tags';
const imports: ModuleMetadata['imports'] = [];
/** How often a page was made from the database, and all that was sent to it: probes and heartbeats too. */
const counts = { loads: 0, statements: 0 };

for (const { prototype } of [mysql.Connection, pg.Client]) {
  const query = Reflect.get(prototype, 'query') as (...args: unknown[]) => unknown;
  Reflect.set(prototype, 'query', function (this: unknown, ...args: unknown[]) {
    counts.statements++;
    return query.apply(this, args);
  });
}

for (const page of PAGES) {
  const load = Reflect.get(Pages.prototype, page) as (this: Pages, id: number) => Promise<unknown>;
  const method: PropertyDescriptor = {
    value(this: Pages, id: number) {
      const factory = (): Promise<unknown> => (counts.loads++, load.call(this, id));
      // Each action knows exactly which pages it changes, so a page needs only one tag.
      const key = `${page}/${id || ''}`;
      // With a grace period, a page whose tag was deleted would be served once more.
      const options = { key, tags: hasTags ? [key] : [], grace: false as const, factory };
      return bento ? bento.getOrSet(options) : factory();
    },
  };
  // No entry expires in the race. Breakwater's local copies keep their default of 30 s.
  if (CACHE === 'breakwater') Cacheable({ ttlMs: TTL_MS })(Pages.prototype, page, method);
  Object.defineProperty(Pages.prototype, page, method);
}
if (CACHE === 'breakwater')
  imports.push(BreakwaterModule.forRoot({ dataSource, redis: { url: REDIS_URL }, keyPrefix }));

@Controller()
class ForumController {
  constructor(
    private readonly pages: Pages,
    private readonly actions: Actions,
  ) {}

  @Get('pages/:page/:id')
  show(@Param('page') page: PageName, @Param('id') id: string): Promise<unknown> {
    return this.pages[page](Number(id));
  }

  @Post('actions/:action/:member/:on')
  async act(
    @Param('action') action: ActionName,
    @Param('member') member: string,
    @Param('on') on: string,
  ): Promise<ChangedPage[]> {
    const keys = await this.actions[action](Number(member), Number(on));
    if (keys.length === 0) return keys;
    await (hasTags ? bento!.deleteByTag({ tags: keys }) : bento?.deleteMany({ keys }));
    return keys;
  }

  @Get('counts')
  counts(): typeof counts {
    return counts;
  }
}

await servePeer({
  imports,
  controllers: [ForumController],
  providers: [Pages, Actions, { provide: DataSource, useValue: dataSource }],
});
