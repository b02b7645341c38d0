import { Controller, Injectable, Put, Scope } from '@nestjs/common';
import { ExternalContextCreator } from '@nestjs/core';
import { Resolver } from '@nestjs/graphql';
import { MessagePattern } from '@nestjs/microservices';
import { Cron } from '@nestjs/schedule';
import { LockModule, Locked, Throttle, ThrottleModule, Throttles } from '../../src/lib/index.js';
import { keptLog } from '../support/kept-log.js';
import { breakwaterOn, startHostApp } from '../support/host-app.js';
import { freshRedis, HOUR_MS } from '../support/index.js';

let redis;
beforeAll(async () => (redis = await freshRedis()));

const modules = () => [
  LockModule.forRoot({ locks: { job: {} } }),
  ThrottleModule.forRoot({ policies: { once: { limit: 1, windowMs: HOUR_MS } } }),
];

function classWith(onClass, onMethod = []) {
  @onClass
  class Jobs {
    run() {
      return 'done';
    }
  }
  const descriptor = Object.getOwnPropertyDescriptor(Jobs.prototype, 'run');
  const decorators = [...onMethod, Locked('job'), Throttle('once')];
  Reflect.decorate(decorators, Jobs.prototype, 'run', descriptor);
  return Jobs;
}

async function boot(metadata, imports = []) {
  const logger = keptLog();
  const { app } = await startHostApp(
    { imports: [breakwaterOn(redis), ...imports], ...metadata },
    { logger },
  );
  return { app, log: logger.lines };
}

const provider = (...decorators) => ({ providers: [classWith(...decorators)] });

describe.each([
  ['with', modules],
  ['without', () => []],
])('%s their modules, the boot warns of the decorators on', (_, imports) => {
  it.each([
    ["a provider's method", provider(Injectable())],
    ['a request-scoped provider', provider(Injectable({ scope: Scope.REQUEST }))],
    ['a scheduled job', provider(Injectable(), [Cron('0 0 * * *')])],
    ["a resolver's helper method", provider(Resolver('Item'))],
    ['the same in a type called Subscription', provider(Resolver(() => class Subscription {}))],
    ['a message handler outside a controller', provider(Injectable(), [MessagePattern('run')])],
    ["a controller's helper method", { controllers: [classWith(Controller())] }],
  ])('%s', async (_place, metadata) => {
    const { log } = await boot(metadata, imports());
    expect(log).toEqual([
      expect.stringMatching(/^@Locked\(\) does nothing on Jobs.run, .*locks.withLock/),
      expect.stringMatching(/^@Throttle\(\) does nothing on Jobs.run, .*admitClient/),
    ]);
  });
});

it('says nothing of a route', async () => {
  const { log } = await boot({ controllers: [classWith(Controller(), [Put(':id')])] }, modules());
  expect(log).toEqual([]);
});

it("lets a handler of another kind run, such as a WebSocket gateway's", async () => {
  const Gateway = classWith(Injectable());
  const { app } = await boot({ providers: [Gateway] });
  const gateway = app.get(Gateway);
  const defaults = Array.from({ length: 5 });
  const handle = app
    .get(ExternalContextCreator)
    .create(gateway, Reflect.get(gateway, 'run'), 'run', ...defaults, 'ws');
  expect([await handle({}, {}), await handle({}, {})]).toEqual(['done', 'done']);
});

it('stops the boot of an app that has no part of Breakwater', async () => {
  await expect(startHostApp(provider(Injectable()))).rejects.toThrow(/Add \w+Module.forRoot/);
});

it('throttles code without a handler by the name of its client', async () => {
  const { app } = await boot({}, modules());
  const throttle = app.get(Throttles).named('once');
  expect(await throttle.admitClient('ann')).toBe(true);
  await expect(throttle.admitClient('ann')).rejects.toMatchObject({ code: 'throttled' });
  expect(await throttle.admitClient('bob')).toBe(true);
});
