import { BadRequestException, UseGuards, UseInterceptors } from '@nestjs/common';
import {
  Args,
  Field,
  GraphQLSchemaHost,
  InputType,
  Int,
  Mutation,
  ObjectType,
  Query,
  ResolveField,
  Resolver,
} from '@nestjs/graphql';
import { graphql } from 'graphql';
import {
  LockModule,
  LockSignal,
  Locked,
  Locks,
  Throttle,
  ThrottleModule,
} from '../../src/lib/index.js';
import { apollo, startGraphqlApp } from '../support/transports.js';
import { breakwaterOn } from '../support/host-app.js';
import { freshRedis, HOUR_MS, latch, waitFor } from '../support/index.js';
import { lockKeys } from './locked-app.js';

const steps = {};
const guard = { canActivate: () => steps.guard() };
const pipe = { transform: (value) => steps.pipe(value) };
const inner = { intercept: (_context, next) => steps.inner().then(() => next.handle()) };
const refuse = () => {
  throw new BadRequestException('No');
};

@InputType()
class Change {
  @Field(() => Int) id;
}

@ObjectType()
class Item {
  @Field(() => Int) id;
}

@Resolver(() => Item)
class Items {
  @Mutation(() => String, { nullable: true })
  @UseGuards(guard)
  @Locked('item')
  write(@Args('id', { type: () => Int, nullable: true }, pipe) _id, @LockSignal() signal) {
    return steps.handler(signal);
  }

  @Mutation(() => String)
  @Locked('item', { key: 'input.id' })
  byPath(@Args('input', { type: () => Change }) _input) {
    return 'done';
  }

  @Query(() => String)
  @Locked('item', { key: ({ half }) => half * 2 })
  byFunction(@Args('half', { type: () => Int }) _half) {
    return 'done';
  }

  @Query(() => String)
  @Locked('capped')
  slow(@Args('id', { type: () => Int }) _id, @LockSignal() signal) {
    return waitFor(() => signal.aborted).then(() => signal.throwIfAborted());
  }

  @Query(() => String, { nullable: true })
  @Locked('item', { key: () => 'counted' })
  @Throttle('once')
  counted() {
    return 'done';
  }

  @Query(() => [Item])
  items() {
    return [{ id: 7 }, { id: 8 }];
  }

  @ResolveField(() => String, { nullable: true })
  @UseInterceptors(inner)
  @Locked('item', { key: (_args, execution) => execution.getArgByIndex(0).id })
  locked(@LockSignal() signal) {
    return steps.handler(signal);
  }

  @ResolveField(() => String, { nullable: true })
  @Throttle('once')
  throttled() {
    return 'done';
  }
}

let redis, host;
const start = (options) =>
  startGraphqlApp({
    imports: [
      breakwaterOn(redis),
      LockModule.forRoot({
        locks: {
          item: { ttlMs: HOUR_MS, maxHoldMs: HOUR_MS, waitMs: 0 },
          capped: { maxHoldMs: 50 },
        },
      }),
      ThrottleModule.forRoot({
        policies: { once: { limit: 1, windowMs: HOUR_MS } },
        clientOf: ({ headers }) => headers['x-client'],
        clientOfCall: (_args, { user }) => user,
      }),
      apollo(options),
    ],
    providers: [Items],
  });
const codesOf = ({ errors = [] }) => errors.map(({ extensions }) => extensions.code);
const whileLocked = (key, work) => host.app.get(Locks).withLock('item', key, work);

beforeAll(async () => {
  redis = await freshRedis();
  host = await start({ fieldResolverEnhancers: ['guards', 'interceptors'] });
});
beforeEach(() => {
  Object.assign(steps, { guard: () => true, pipe: (value) => value, handler: () => 'done' });
  steps.inner = () => Promise.resolve();
  return redis.client.flushall();
});
afterEach(() => waitFor(async () => (await lockKeys(redis)).length === 0));

describe('@Locked()', () => {
  it('refuses a second mutation of the same key, and no other', async () => {
    const [entered, finished] = [latch(), latch()];
    steps.handler = () => (entered.open(), finished.opened);
    const first = host.ask('mutation { write(id: 7) }');
    await entered.opened;
    steps.handler = () => 'done';

    const { data, errors } = await host.ask('mutation { same: write(id: 7) other: write(id: 8) }');
    finished.open('first');
    expect(await first).toEqual({ data: { write: 'first' } });
    expect(data).toEqual({ same: null, other: 'done' });
    expect(errors.map(({ extensions }) => extensions)).toEqual([
      { code: 'lock-busy', status: 409, retryAfterSeconds: 1 },
    ]);
    expect(host.log).toEqual([]);
  });

  it('is free again for the next mutation of the same request', async () => {
    const reply = await host.ask('mutation { a: write(id: 7) b: write(id: 7) }');
    expect(reply).toEqual({ data: { a: 'done', b: 'done' } });
  });

  it.each([
    ['a path', (id) => `mutation { byPath(input: { id: ${id} }) }`],
    ['a function', (id) => `{ byFunction(half: ${id / 2}) }`],
  ])('takes its key from %s', (_, queryOf) =>
    whileLocked('8', async () => {
      expect(codesOf(await host.ask(queryOf(8)))).toEqual(['lock-busy']);
      expect(codesOf(await host.ask(queryOf(6)))).toEqual([]);
    }),
  );

  it('refuses a call without a key', async () => {
    expect(codesOf(await host.ask('mutation { write }'))).toEqual(['invalid-key']);
  });

  it.each(['guard', 'pipe', 'handler'])('leaves no lock when the %s throws', async (step) => {
    steps[step] = refuse;
    expect(codesOf(await host.ask('mutation { write(id: 7) }'))).toEqual(['BAD_REQUEST']);
    expect(await lockKeys(redis)).toEqual([]);
  });

  it('aborts the signal when the lock is lost, and tells the client', async () => {
    expect(codesOf(await host.ask('{ slow(id: 7) }'))).toEqual(['lock-lost']);
  });

  it('locks a field by its parent', async () => {
    const { data } = await whileLocked('7', () => host.ask('{ items { locked } }'));
    expect(data.items).toEqual([{ locked: null }, { locked: 'done' }]);
  });

  it('gives each field of a request the signal of its own lock', async () => {
    const signals = new Set();
    steps.inner = () => waitFor(() => host.app.get(Locks).stats().item.held === 2 || signals.size);
    steps.handler = (signal) => String(signals.add(signal).size);
    await host.ask('{ items { locked } }');
    expect(signals.size).toBe(2);
  });
});

describe('@Throttle()', () => {
  it.each([
    ['x-forwarded-for', '192.0.2.1', '192.0.2.2'],
    ['x-client', 'ann', 'bob'],
  ])('tells HTTP clients apart by %s', async (header, one, other) => {
    const ask = (client) => host.ask('{ counted }', { [header]: client });
    expect(codesOf(await ask(one))).toEqual([]);
    expect((await ask(one)).errors[0].extensions).toEqual({
      code: 'throttled',
      status: 429,
      retryAfterSeconds: expect.any(Number),
    });
    expect(codesOf(await ask(other))).toEqual([]);
  });

  it('counts every alias, and a refused one takes no lock', async () => {
    const acquired = () => host.app.get(Locks).stats().item.acquired;
    const before = acquired();
    const reply = await host.ask('{ a: counted b: counted c: counted }');
    expect(codesOf(reply)).toEqual(['throttled', 'throttled']);
    expect(acquired() - before).toBe(1);
  });

  it('counts every run of a field resolver', async () => {
    expect(codesOf(await host.ask('{ items { throttled } }'))).toEqual(['throttled']);
  });

  it('asks clientOfCall when the context has no HTTP request', async () => {
    const { schema } = host.app.get(GraphQLSchemaHost);
    const ask = async (user) =>
      codesOf(await graphql({ schema, source: '{ counted }', contextValue: { user } }));
    expect([await ask('ann'), await ask('ann'), await ask('bob')]).toEqual([[], ['throttled'], []]);
  });
});

describe('the boot', () => {
  const LOCK =
    /^@Locked\(\) does nothing on Items.locked.*'interceptors' to fieldResolverEnhancers/;
  const THROTTLE = /^@Throttle\(\) does nothing on Items.throttled.*'guards' to fieldResolverEnh/;

  it.each([
    [[], [LOCK, THROTTLE]],
    [['guards'], [LOCK]],
    [['interceptors'], [THROTTLE]],
  ])('warns of the field resolvers that %j leaves out', async (fieldResolverEnhancers, wanted) => {
    const { log } = await start({ fieldResolverEnhancers });
    expect(log).toEqual(wanted.map((pattern) => expect.stringMatching(pattern)));
  });

  it.each([
    ['a missing module', [], /@Locked\(\) on Items.write needs LockModule/],
    ['an unknown lock', [LockModule.forRoot({ locks: {} })], /Items.write names the lock "item"/],
  ])('stops for %s', async (_, modules, message) => {
    const imports = [breakwaterOn(redis), apollo(), ...modules];
    await expect(startGraphqlApp({ imports, providers: [Items] })).rejects.toThrow(message);
  });
});
