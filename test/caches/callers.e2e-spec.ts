import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { Controller, Get, Inject, Injectable, Param, Post, Req } from '@nestjs/common';
import { Field, Int, Mutation, ObjectType, Query, ResolveField, Resolver } from '@nestjs/graphql';
import { Column, DataSource, Entity, In, PrimaryColumn } from 'typeorm';
import {
  BreakwaterModule,
  Cacheable,
  Cached,
  CacheRegistry,
  CacheService,
  defineCache,
  Heartbeat,
  InjectCache,
  keys,
  watch,
} from '../../src/lib/index.js';
import { apollo } from '../support/transports.js';
import { entityServers } from '../support/host-database.js';
import { keptLog } from '../support/kept-log.js';
import { outboxDrained } from '../support/freshness.js';
import { startHostApp, untilTrusted } from '../support/host-app.js';
import { eventually, waitFor } from '../support/index.js';

@Entity()
class Member {
  @PrimaryColumn('int') id;
  @Column('varchar') role;
  @Column('int', { default: 0 }) visits;
}
const members = watch(Member, { by: ['id'] });
const byId = ([id]) => [members.where({ id })];

const defined = (name, options) =>
  defineCache({
    name,
    key: keys.integer,
    inject: [DataSource],
    loadOne: (id, db) => db.manager.findOneBy(Member, { id }),
    dependsOn: (id) => byId([id]),
    ...options,
  });

@Injectable()
class Members {
  @Inject(DataSource) db;

  @Cacheable({ name: 'find', dependsOn: byId })
  find(id) {
    return this.db.manager.findOneBy(Member, { id });
  }

  @Cacheable({ name: 'lax', dependsOn: byId, consistency: 'bounded' })
  lax(id) {
    return this.db.manager.findOneBy(Member, { id });
  }

  @Cacheable({ name: 'card', key: ({ id }) => id, dependsOn: ([{ id }]) => byId([id]) })
  card(member) {
    return cardOf(this.db, member);
  }
}

/** Part of it comes from a row that the caller has read. */
async function cardOf(db, { id, role }) {
  return { role, visits: (await db.manager.findOneBy(Member, { id })).visits };
}

/** Member 1 is an admin. `demote` writes as another program would. */
async function start({ imports = [], providers = [Members], caches = [], use, ...metadata }) {
  const servers = await entityServers([Member], [members]);
  await servers.dataSource.manager.insert(Member, { id: 1, role: 'admin' });
  const logger = keptLog();
  const features = BreakwaterModule.forFeature([members, ...caches]);
  const beforeInit = (app) => {
    app.useLogger(logger);
    if (use) app.use(use);
  };
  const host = await startHostApp(
    { ...metadata, providers, imports: [...servers.imports, features, ...imports] },
    { adapter: 'express', beforeInit },
  );
  await untilTrusted(host.app);
  const settle = async () => {
    await outboxDrained(servers.database);
    await eventually(() => host.app.get(Heartbeat).beat());
  };
  await settle();
  return {
    ...servers,
    ...host,
    settle,
    log: logger.lines,
    demote: () => servers.database.query("UPDATE member SET role = 'member'"),
    row: () => servers.dataSource.manager.findOneBy(Member, { id: 1 }),
    isStrong: async (cache, read) => {
      const count = () => host.app.get(CacheRegistry).find(cache)?.stats().strongReads ?? 0;
      const before = count();
      await read();
      return count() > before;
    },
  };
}

describe('the consistency of a call', () => {
  const [usual, lax] = [defined('defined'), defined('definedLax', { consistency: 'bounded' })];
  const caches = [
    usual,
    lax,
    defined('injected'),
    defined('injectedLax', { consistency: 'bounded' }),
  ];

  @Controller()
  class Routes {
    @Inject(Members) members;
    @Inject(CacheService) caches;
    @Inject(DataSource) db;
    @InjectCache('injected') injected;
    @InjectCache('injectedLax') injectedLax;

    @Get(':way')
    read(@Param('way') way) {
      const load = () => this.db.manager.findOneBy(Member, { id: 1 });
      return {
        find: () => this.members.find(1),
        lax: () => this.members.lax(1),
        oneOff: () => this.caches.getOrLoad({ name: way, dependsOn: () => byId([1]) }, load),
        defined: () => this.caches.get(usual, 1),
        definedLax: () => this.caches.get(lax, 1),
        injected: async () => this.injected.decode(await this.injected.get('1')),
        injectedLax: () => this.injectedLax.get('1'),
      }[way]();
    }

    @Post(':way')
    async visit(@Param('way') way) {
      return this.db.manager.save(Member, { ...(await this.read(way)), visits: 1 });
    }
  }

  it.each(['find', 'oneOff', 'defined', 'injected'])(
    "does not let a POST undo another program's write: %s",
    async (way) => {
      const { http, hit, demote, row } = await start({ controllers: [Routes], caches });
      await hit('member', () => http.get(`/${way}`));
      await demote();
      await http.send('POST', `/${way}`);
      expect(await row()).toMatchObject({ role: 'member', visits: 1 });
    },
  );

  it('is bounded in a GET and a HEAD, and wherever the app asks for that', async () => {
    const { app, http, isStrong } = await start({ controllers: [Routes], caches });
    for (const way of [
      'find',
      'oneOff',
      'defined',
      'injected',
      'lax',
      'definedLax',
      'injectedLax',
    ]) {
      const strong = [];
      for (const method of ['GET', 'HEAD', 'POST'])
        strong.push(await isStrong(way, () => http.send(method, `/${way}`)));
      strong.push(await isStrong(way, () => app.get(Routes).read(way)));
      const elsewhere = !/lax/i.test(way);
      expect([way, ...strong]).toEqual([way, false, false, elsewhere, elsewhere]);
    }
  });

  it('is bounded in a GraphQL query and its fields, and strong in a mutation and its fields', async () => {
    @ObjectType()
    class Team {
      @Field(() => Int) id;
    }

    @Resolver(() => Team)
    class Teams {
      @Inject(Members) members;

      @Query(() => Team)
      team() {
        return this.members.find(1);
      }

      @Mutation(() => Team)
      touch() {
        return this.members.find(1);
      }

      @ResolveField(() => String)
      async role() {
        return (await this.members.find(1)).role;
      }
    }

    const { app, http } = await start({
      imports: [apollo({ allowBatchedHttpRequests: true })],
      providers: [Members, Teams],
    });
    const strongReads = () => app.get(CacheRegistry).get('find').stats().strongReads;
    const [query, mutation] = [
      { query: '{ team { role } }' },
      { query: 'mutation { touch { role } }' },
    ];
    expect((await http.send('POST', '/graphql', query)).json().data.team.role).toBe('admin');
    expect(strongReads()).toBe(0);
    await http.send('POST', '/graphql', [query, mutation, query]);
    expect(strongReads()).toBe(2);
  });
});

describe("a loader's cache, read inside a transaction", () => {
  const managers = new AsyncLocalStorage();
  const load = async (ids, db) =>
    new Map(
      (await (managers.getStore() ?? db.manager).findBy(Member, { id: In(ids) })).map((row) => [
        row.id,
        row,
      ]),
    );
  const batched = defined('batched', { loadOne: undefined, load });
  const other = defined('other', { loadOne: () => 'other', dependsOn: () => [] });

  @Injectable()
  class Reader {
    @InjectCache('batched') cache;
  }

  it("shows that transaction's write, and only to that transaction", async () => {
    const { app, dataSource, selects } = await start({
      caches: [batched, other],
      providers: [Reader],
    });
    const [caches, { cache }] = [app.get(CacheService), app.get(Reader)];
    const roles = async () => [
      (await caches.get(batched, 1)).role,
      ...(await caches.getMany(batched, [1, 2, 3])).map((row) => row?.role),
      cache.decode(await cache.get('1')).role,
    ];
    await Promise.all([roles(), caches.get(other, 1)]);
    const outside = AsyncResource.bind(roles);
    const all = (role) => [role, role, undefined, undefined, role];

    await dataSource.transaction(async (manager) => {
      await manager.update(Member, 1, { role: 'member' });
      const before = selects('member');
      expect(await managers.run(manager, roles)).toEqual(all('member'));
      expect(selects('member') - before).toBe(3);
      expect((await caches.read(other, 1)).source).toBe('local');
      expect(await outside()).toEqual(all('admin'));
    });
  });
});

describe('a value made from a row that was read before the call', () => {
  let lastRead;

  @Controller()
  class Routes {
    @Inject(CacheService) caches;
    @Inject(DataSource) db;

    @Get('one-off')
    oneOff(@Req() { member }) {
      const oneOff = { name: 'one-off', dependsOn: () => byId([1]) };
      return this.caches.getOrLoad(oneOff, () => cardOf(this.db, member));
    }
  }

  @Controller()
  class MoreRoutes {
    @Inject(Members) members;
    @Inject(DataSource) db;

    @Get('method')
    method(@Req() { member }) {
      return this.members.card(member);
    }

    @Get('clean')
    clean() {
      return this.members.find(1);
    }

    @Get('route/:id')
    @Cached('page')
    route() {
      return cardOf(this.db, lastRead);
    }
  }

  const page = BreakwaterModule.forFeature({
    name: 'page',
    useFactory: () => ({ load: async () => new Map(), dependsOn: () => byId([1]) }),
  });

  it.each([
    ['/method', { controllers: [MoreRoutes], imports: [page] }],
    ['/route/1', { controllers: [MoreRoutes], imports: [page] }],
    // Here the request is already under way when the app first uses CacheService.
    ['/one-off', { controllers: [Routes], providers: [] }],
  ])("is outdated by a write after the middleware's read: %s", async (path, metadata) => {
    let isFirst = true;
    const use = async (request, _response, next) => {
      request.member = lastRead = await host.row();
      if (isFirst) await host.demote().then(host.settle);
      isFirst = false;
      next();
    };
    const host = await start({ ...metadata, use });
    expect((await host.http.get(path)).json().role).toBe('admin');
    expect((await host.http.get(path)).json().role).toBe('member');
  });

  it('is reused at once after a write, if its request has read nothing before', async () => {
    let isFirst = true;
    let held;
    const use = (_request, _response, next) => {
      held = AsyncResource.bind(() => next());
      if (!isFirst) held();
      isFirst = false;
    };
    const host = await start({ controllers: [MoreRoutes], imports: [page], use });
    const first = host.http.get('/clean');
    await waitFor(() => held);
    await host.demote().then(host.settle);
    held();
    await first;
    const before = host.selects('member');
    expect((await host.http.get('/clean')).json().role).toBe('member');
    expect(host.selects('member')).toBe(before);
  });

  it('is loaded once for requests that began before this instance learnt of a write', async () => {
    const held = [];
    const use = (request, _response, next) => {
      request.member = { id: 1, role: 'admin' };
      held.push(AsyncResource.bind(() => next()));
    };
    const host = await start({ controllers: [MoreRoutes], imports: [page], use });
    const replies = Array.from({ length: 10 }, () => fetch(`${host.url}/method`));
    await waitFor(() => held.length === 10);
    await host.demote().then(host.settle);
    const before = host.selects('member');
    for (const release of held) release();
    await Promise.all(replies);
    expect(host.selects('member') - before).toBe(1);
  });

  it.each([
    [
      'an entity',
      (row) => row,
      [expect.stringMatching(/"card" are not cached, because `key` leaves.*its id/)],
    ],
    ['a plain object', (row) => ({ ...row }), []],
  ])('is not shared outside a request, if the key leaves out %s', async (_, argumentOf, lines) => {
    const { app, row, demote, settle, log } = await start({});
    const old = argumentOf(await row());
    await demote().then(settle);
    await app.get(Members).card(old);
    expect((await app.get(Members).card(argumentOf(await row()))).role).toBe('member');
    expect(log.filter((line) => line.includes('"card"'))).toEqual(lines);
  });
});

describe('an entry of a defined cache that has expired', () => {
  it('is marked by read, and replaced before get answers', async () => {
    const brief = defined('brief', { ttlMs: 200, consistency: 'bounded', dependsOn: () => [] });
    const { app, demote, database } = await start({ caches: [brief] });
    await database.query("INSERT INTO member (id, role) VALUES (2, 'admin'), (3, 'admin')");
    const caches = app.get(CacheService);
    await caches.getMany(brief, [1, 2, 3]);
    await demote();
    // No event marks an expiry. Jitter adds at most two fifths to the TTL.
    await sleep(300);

    const old = { value: { role: 'admin' }, isStale: true };
    const [marked, beside] = await Promise.all([caches.read(brief, 1), caches.get(brief, 1)]);
    expect(marked).toMatchObject(old);
    expect(beside.role).toBe('member');
    expect((await caches.get(brief, 2)).role).toBe('member');
    expect((await caches.get(brief, 3, { allowStale: true })).role).toBe('admin');
  });
});
