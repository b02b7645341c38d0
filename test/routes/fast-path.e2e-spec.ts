import {
  Controller,
  Get,
  Header,
  Injectable,
  Module,
  Scope,
  UseGuards,
  UseInterceptors,
} from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { CacheInterceptor } from '../../src/lib/nest/routes/cache.interceptor.js';
import {
  BreakwaterModule,
  Cached,
  CacheRegistry,
  defineCache,
  enableFastPath,
  keys,
  Throttles,
} from '../../src/lib/index.js';
import { detailOf, startApp } from '../support/app.js';
import { breakwaterOn, startHostApp } from '../support/host-app.js';
import { waitFor } from '../support/index.js';
import { notesStores } from '../support/notes-app.js';

describe('FAST_PATH', () => {
  const env = { STALENESS_BOUND_MS: '60000', CACHE_TTL_JITTER_MS: '0' };
  let slow, fast;

  const counts = ({ nest }) => ({
    ...nest.get(CacheRegistry).get('product').stats().reads,
    admitted: nest.get(Throttles).stats().read.admitted,
  });
  const withoutNumbers = ({ status, text, headers }) => ({
    status,
    text: text?.replace(/"requestId":"[^"]*"/, ''),
    headers: Object.entries(headers)
      .filter(([name]) => !['date', 'x-request-id', 'content-length'].includes(name))
      .map(([name, value]) => `${name}: ${value.replaceAll(/=\d+/g, '=N')}`),
    hasRequestId: 'x-request-id' in headers,
  });

  beforeAll(async () => {
    slow = await startApp({ env });
    const { database, redis } = slow;
    fast = await startApp({ database, redis, env: { ...env, FAST_PATH: 'on' } });
    for (const { reader } of [slow, fast]) {
      await waitFor(async () => detailOf(await reader.get('/products/1')) === 'local');
    }
  });

  it('answers local hits without the interceptor', async () => {
    const intercept = jest.spyOn(CacheInterceptor.prototype, 'intercept');
    await waitFor(async () => {
      intercept.mockClear();
      await fast.reader.get('/products/1').expect(200);
      return intercept.mock.calls.length === 0;
    });

    await slow.reader.get('/products/1').expect(200);
    expect(intercept).toHaveBeenCalledTimes(1);
    intercept.mockRestore();
  });

  it('gives the same answers, and counts and charges each request once', async () => {
    const { etag } = (await slow.reader.get('/products/1')).headers;
    await waitFor(async () => detailOf(await slow.reader.get('/products/999')) !== 'origin');
    const session = async (app) => {
      const before = counts(app);
      const replies = [];
      for (let round = 0; round < 10; round++) {
        replies.push(
          await app.reader.get('/products/001/'),
          await app.reader.get('/products/1').set('If-None-Match', etag),
          await app.reader.head('/products/1'),
          await app.reader.get('/products/abc'),
        );
      }
      const counted = Object.entries(counts(app)).map(([name, now]) => [name, now - before[name]]);
      return { replies: replies.map(withoutNumbers), counted: Object.fromEntries(counted) };
    };

    const expected = await session(slow);
    expect(expected.counted).toMatchObject({ local: 30, admitted: 40 });
    expect(await session(fast)).toEqual(expected);
  });

  it('serves its own write at once', async () => {
    await fast.writer.patch('/products/1').send({ name: 'New' }).expect(200);

    expect((await fast.reader.get('/products/1')).body.name).toBe('New');
  });
});

describe('enableFastPath', () => {
  let stores;

  class Auth {
    canActivate() {
      return false;
    }
    intercept(_, next) {
      return next.handle();
    }
    use(_request, _response, next) {
      next();
    }
  }
  @Injectable({ scope: Scope.REQUEST })
  class ScopedAuth extends Auth {}

  const nothing = () => undefined;
  const note = defineCache({
    name: 'note',
    key: keys.integer,
    loadOne: async () => ({ text: 'secret' }),
    dependsOn: () => [],
  });
  const boot = ({
    onClass = nothing,
    onMethod = nothing,
    middleware,
    providers,
    global,
    adapter,
  }) => {
    @Controller('notes')
    @onClass
    class NotesController {
      @Get(':id')
      @Cached(note)
      @onMethod
      findOne() {}
    }
    @Module({ controllers: [NotesController], providers })
    class NotesModule {
      configure(consumer) {
        if (middleware) consumer.apply(Auth).forRoutes(middleware(NotesController));
      }
    }
    const imports = [
      breakwaterOn(stores.redis, { dataSource: stores.dataSource }),
      BreakwaterModule.forFeature([note]),
      NotesModule,
    ];
    const beforeInit = (app) => {
      enableFastPath(app);
      global?.(app);
    };
    return startHostApp({ imports }, { adapter, beforeInit });
  };

  beforeAll(async () => {
    stores = await notesStores();
  });

  it.each([
    ['the guard Auth', { onMethod: UseGuards(Auth) }],
    ['the guard Auth', { onClass: UseGuards(Auth) }],
    ['the guard Auth', { global: (app) => app.useGlobalGuards(new Auth()) }],
    ['the guard Auth', { providers: [{ provide: APP_GUARD, useClass: Auth }] }],
    [
      'the guard ScopedAuth',
      { providers: [{ provide: APP_GUARD, useClass: ScopedAuth, scope: Scope.REQUEST }] },
    ],
    ['the interceptor Auth', { onClass: UseInterceptors(Auth) }],
    ['the interceptor Auth', { global: (app) => app.useGlobalInterceptors(new Auth()) }],
    ['the middleware Auth', { middleware: (controller) => controller }],
    ['the middleware Auth', { middleware: () => 'notes' }],
    ['the middleware Auth', { middleware: () => '{*everything}' }],
    ['@Header()', { onMethod: Header('Vary', 'Cookie') }],
  ])('stops the boot rather than bypass %s (%#)', async (cause, setUp) => {
    await expect(boot(setUp)).rejects.toThrow(
      `NotesController.findOne, because it would bypass ${cause}.`,
    );
  });

  it('does not mind middleware on other routes', async () => {
    const { http } = await boot({ middleware: () => 'admin' });

    expect((await http.get('/notes/1')).status).toBe(200);
  });

  it('refuses Express', async () => {
    await expect(boot({ adapter: 'express' })).rejects.toThrow('needs the Fastify adapter');
  });
});
