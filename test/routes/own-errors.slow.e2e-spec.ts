import { Catch, Get, GoneException } from '@nestjs/common';
import { EntityNotFoundError } from 'typeorm';
import { ADAPTERS } from '../support/host-app.js';
import { latch, range, waitFor } from '../support/index.js';
import { cachedGet, inOneBatch, Item, useShop } from '../support/shop-app.js';

const shop = useShop();
const labelled = (ids) => Object.fromEntries(ids.map((id) => [id, 'a']));
const seen = ({ status, text }) => [status, text];

function buggyLine() {
  throw new TypeError('A bug of ours');
}

function expectHealthyGate({ gate }) {
  expect(gate.stats()).toMatchObject({ breaker: 'closed', failed: 0, refused: 0 });
}

describe.each(ADAPTERS)('on %s', (adapter) => {
  @Catch(EntityNotFoundError)
  class ToTeapot {
    catch(_error, host) {
      host.switchToHttp().getResponse().status(418).send('no such item');
    }
  }

  const failures = {
    bug: buggyLine,
    filtered: (id) => shop.dataSource.manager.findOneByOrFail(Item, { id }),
    syntax: () => shop.dataSource.query('SELEKT 1'),
    gone: () => Promise.reject(new GoneException('Sold out')),
    text: () => Promise.reject('not even an Error'),
  };

  it("answers a handler's errors as the route does without a cache", async () => {
    const handle = (id) => failures[id](id);
    const app = await shop.start({
      adapter,
      byName: true,
      beforeInit: (host) => host.useGlobalFilters(new ToTeapot()),
      routes: {
        plain: { on: [Get('plain/:id')], handle },
        cached: { on: cachedGet('cached/:id', 'item'), handle },
      },
    });

    for (const id of Object.keys(failures)) {
      const expected = seen(await app.get(`/plain/${id}`));
      for (const _ of range(6)) expect(seen(await app.get(`/cached/${id}`))).toEqual(expected);
    }
    expect(shop.logged(/A bug of ours\n\s+at .*buggyLine/)).toHaveLength(7);
    expectHealthyGate(app);
  });

  it('fails only the key that the database refuses, in a batch of many', async () => {
    await shop.put(labelled(range(30)));
    const on = cachedGet(':id', 'item');
    const routes = { one: { on } };
    const app = await shop.start({ adapter, routes });
    const ids = [...range(15), encodeURIComponent('🧨'), ...range(15, 15)];

    const replies = await inOneBatch(app, 31, () =>
      Promise.all(ids.map((id) => app.get(`/${id}`))),
    );

    expect(replies.map(({ status }) => status)).toEqual(
      ids.map((_, at) => (at === 15 ? 500 : 200)),
    );
    // Halving takes two queries for each of five levels. The other four took the gate's slots.
    expect(app.gate.stats().queries).toBeLessThan(20);
    expectHealthyGate(app);
  });
});

it('logs the bug of a loader that fails only for a batch, though every read is served', async () => {
  await shop.put(labelled(range(3)));
  const load = (ids) => (ids.length > 1 ? buggyLine() : shop.load(ids));
  const app = await shop.start({ caches: { item: { load } } });

  const answers = await inOneBatch(app, 3, () => app.cache().getMany(range(3)));

  expect(answers.map(({ kind }) => kind)).toEqual(['found', 'found', 'found']);
  expect(shop.logged(/loader of "item" failed.*buggyLine/s)).toHaveLength(1);
});

it("rejects every reader of a key with the loader's very error, and stores nothing", async () => {
  const error = new RangeError('Ours');
  const mayFail = latch();
  const load = jest.fn(() => mayFail.opened.then(() => Promise.reject(error)));
  const app = await shop.start({ caches: { item: { load } } });
  const reads = Promise.allSettled(range(20).map(() => app.cache().get('1')));
  await waitFor(() => load.mock.calls.length === 1);
  mayFail.open();

  expect(new Set((await reads).map(({ reason }) => reason))).toEqual(new Set([error]));
  await shop.put({ 1: 'a' });
  load.mockImplementation(shop.load);
  expect(await app.value('item', '1')).toEqual({ id: '1', label: 'a' });
  expectHealthyGate(app);
});

it('fails only the key whose row the serializer refuses', async () => {
  await shop.put(labelled(range(4)));
  const serialize = (row) => (row.id === '2' ? buggyLine() : row);
  const app = await shop.start({ caches: { item: { serialize } } });

  const outcomes = await Promise.allSettled(range(4).map((id) => app.cache().get(id)));

  expect(outcomes.map(({ value, reason }) => value?.kind ?? reason.message)).toEqual([
    'found',
    'found',
    'A bug of ours',
    'found',
  ]);
});

it('logs the stack of a refresh that fails, since no request sees it', async () => {
  await shop.put({ 1: 'a' });
  const load = jest.fn(shop.load);
  const app = await shop.start({ caches: { item: { load, ttlMs: 50, ttlJitterMs: 0 } } });
  await app.cache().get('1');
  load.mockImplementation(buggyLine);

  await waitFor(async () => (await app.cache().get('1')) && shop.log.length > 0);

  expect(shop.log).toEqual([expect.stringMatching(/refresh of "item" failed.*buggyLine/s)]);
});
