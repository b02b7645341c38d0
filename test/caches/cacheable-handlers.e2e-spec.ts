import { Controller, Delete, Inject } from '@nestjs/common';
import {
  Args,
  Int,
  Mutation,
  ObjectType,
  Field,
  Parent,
  Query,
  ResolveField,
  Resolver,
} from '@nestjs/graphql';
import { Ctx, EventPattern, MessagePattern, Payload } from '@nestjs/microservices';
import { Cron, Interval, Timeout } from '@nestjs/schedule';
import { lastValueFrom } from 'rxjs';
import { Column, DataSource, Entity, PrimaryGeneratedColumn } from 'typeorm';
import {
  BreakwaterModule,
  Cacheable,
  Throttle,
  ThrottleModule,
  watch,
} from '../../src/lib/index.js';
import { apollo, startGraphqlApp, startMicroservice } from '../support/transports.js';
import { controllerWith, startHostApp, untilTrusted } from '../support/host-app.js';
import { entityServers } from '../support/host-database.js';
import { HOUR_MS } from '../support/index.js';

@Entity()
class Vote {
  @PrimaryGeneratedColumn() id;
  @Column('int') poll;
}
const votes = watch(Vote, { by: ['poll'] });

class Counter {
  @Inject(DataSource) db;

  count(poll) {
    return this.db.manager.countBy(Vote, { poll });
  }
}

async function start(startApp, { imports = [], ...metadata }) {
  const servers = await entityServers([Vote], [votes]);
  const started = await startApp({
    ...metadata,
    imports: [...servers.imports, BreakwaterModule.forFeature([votes]), ...imports],
  });
  await untilTrusted(started.app);
  const vote = (poll) => servers.dataSource.manager.insert(Vote, { poll });
  return { ...servers, ...started, vote };
}

async function expectCachedByPoll({ hit, vote }, count) {
  await vote(1);
  expect(await hit('vote', () => count(1))).toBe(1);
  expect(await hit('vote', () => count(2))).toBe(0);
  await vote(2);
  expect(await count(2)).toBe(1);
}

describe('@Cacheable() on a resolver', () => {
  @ObjectType()
  class Poll {
    @Field(() => Int) id;
  }

  @Resolver(() => Poll)
  class Polls extends Counter {
    @Query(() => Poll)
    poll(@Args('id', { type: () => Int }) id) {
      return { id };
    }

    @ResolveField(() => Int)
    @Cacheable({ dependsOn: ([{ id }]) => [votes.where({ poll: id })] })
    total(@Parent() { id }) {
      return this.count(id);
    }

    @Cacheable({ dependsOn: ([poll]) => [votes.where({ poll })] })
    @Query(() => Int)
    @Throttle('read')
    votesIn(@Args('poll', { type: () => Int }) poll) {
      return this.count(poll);
    }
  }

  const startPolls = (limit = 10_000) => {
    const throttles = ThrottleModule.forRoot({ policies: { read: { limit, windowMs: HOUR_MS } } });
    return start(startGraphqlApp, { imports: [apollo(), throttles], providers: [Polls] });
  };

  it('caches a query, though written above its other decorators', async () => {
    const host = await startPolls();
    await expectCachedByPoll(
      host,
      async (poll) => (await host.ask(`{ votesIn(poll: ${poll}) }`)).data.votesIn,
    );
  });

  it('caches a field by its parent, with no fieldResolverEnhancers', async () => {
    const host = await startPolls();
    await expectCachedByPoll(
      host,
      async (id) => (await host.ask(`{ poll(id: ${id}) { total } }`)).data.poll.total,
    );
  });

  it('leaves the guards in front of the cache', async () => {
    const { ask } = await startPolls(1);
    expect((await ask('{ votesIn(poll: 1) }')).data).toEqual({ votesIn: 0 });
    expect((await ask('{ votesIn(poll: 1) }')).errors[0].extensions.code).toBe('throttled');
  });
});

describe('@Cacheable() on a message handler', () => {
  const dependsOn = ([{ poll }]) => [votes.where({ poll })];

  @Controller()
  class Polls extends Counter {
    @MessagePattern('plain')
    @Cacheable({ dependsOn })
    plain({ poll }) {
      return this.count(poll);
    }

    @Cacheable({ dependsOn, key: (payload) => payload })
    @MessagePattern('keyed')
    keyed(@Payload() { poll }, @Ctx() _context) {
      return this.count(poll);
    }

    @MessagePattern('unkeyed')
    @Cacheable({ dependsOn })
    unkeyed(@Payload() { poll }, @Ctx() _context) {
      return this.count(poll);
    }
  }

  async function startPolls(pattern) {
    const service = await start(startMicroservice, { controllers: [Polls] });
    return { ...service, count: (poll) => lastValueFrom(service.client.send(pattern, { poll })) };
  }

  it.each(['plain', 'keyed'])('caches the %s handler by its payload', async (pattern) => {
    const service = await startPolls(pattern);
    await expectCachedByPoll(service, service.count);
  });

  it("says that a handler which takes the transport's context needs a key", async () => {
    const { count, selects, log } = await startPolls('unkeyed');
    expect([await count(1), await count(1)]).toEqual([0, 0]);
    expect(selects('vote')).toBe(2);
    expect(log).toEqual([expect.stringMatching(/Polls.unkeyed" are not cached.*`key` function/)]);
  });
});

describe('@Cacheable() on a handler that is called for what it does', () => {
  const cacheable = Cacheable({ dependsOn: () => [] });

  it.each([
    ['a scheduled job', [Interval(10), cacheable]],
    ['a scheduled job', [cacheable, Cron('* * * * * *')]],
    ['a scheduled job', [cacheable, Timeout(10)]],
    ['an event handler', [EventPattern('voted'), cacheable]],
    ['a mutation', [cacheable, Mutation(() => Int)]],
    ['a DELETE route', [Delete(), cacheable]],
  ])('stops the boot for %s', async (kind, decorators) => {
    const controllers = [controllerWith({ find: { on: decorators, handle: async () => 1 } })];
    await expect(start(startHostApp, { controllers })).rejects.toThrow(
      `Shop.find has @Cacheable(), but it is ${kind}, and a hit would skip its work.`,
    );
  });
});
