import { once } from 'node:events';
import { connect } from 'node:net';
import { Logger } from '@nestjs/common';
import { RedisConnection } from '../../src/lib/index.js';
import { Clock } from '../../src/lib/support/clock.js';
import { eventually, freshProxy, freshRedis, STRONG_READ, waitFor } from '../support/index.js';
import { startLoneApp } from './lone-app.js';
import { noteKey, notesStores } from '../support/notes-app.js';

const IDS = [1, 2, 3, 4, 5];
const stalenessBoundMs = 60_000;

describe('the log, with a Redis that cannot be trusted', () => {
  let stores, started;
  let missing = 10_000;

  const start = async (options) => started[started.push(await startLoneApp(stores, options)) - 1];
  const filterInUse = (app) => waitFor(async () => (await app.ask(missing++)).source === 'bloom');
  const askAll = (app, ids = IDS) => Promise.all(ids.map((id) => app.ask(id)));
  const allFromRedis = (app) =>
    eventually(async () => {
      app.cache.forget(IDS.map(String));
      expect(await askAll(app)).toEqual(IDS.map(() => ({ text: 'old', source: 'redis' })));
    });

  beforeEach(async () => {
    [stores, started] = [await notesStores(), []];
  });
  afterEach(() => Promise.all(started.map((app) => app.close())));

  it('loads only what changed, or was never held, while Redis is away for a minute', async () => {
    const [writer, reader] = [await start(), await start({ stalenessBoundMs })];
    await reader.hold(...IDS);
    await reader.redis.kill();
    reader.probe.loads.length = 0;

    for (const [step, passedMs] of [20_000, 40_000, 60_000].entries()) {
      reader.app.get(Clock).now = () => performance.now() + passedMs;
      await writer.write(1, `write ${step}`);
      await reader.caughtUp();
      expect(await askAll(reader)).toEqual([
        { text: `write ${step}`, source: 'origin' },
        ...IDS.slice(1).map(() => ({ text: 'old', source: 'local' })),
      ]);
    }
    await reader.ask(6);
    expect(reader.loaded()).toEqual([1, 6]);
  });

  it('shows a change and a new row to an instance that has another primary', async () => {
    const [writer, reader] = [await start(), await start()];
    await Promise.all([reader.hold(...IDS), filterInUse(reader)]);

    await Promise.all([writer.write(1, 'new'), writer.write(5000, 'created')]);

    await Promise.all([
      reader.showsWithinBound(1, 'new'),
      reader.showsWithinBound(5000, 'created'),
    ]);
    await reader.hold(...IDS.slice(1));
    expect(reader.loaded().filter((id) => id < missing - 1000)).toEqual([...IDS, 5000]);
  });

  it('believes neither the entries nor the filter that come back with no reconnect', async () => {
    const app = await start({ stalenessBoundMs });
    const { client } = app.redis;
    await app.ask(5000);
    await Promise.all([allFromRedis(app), filterInUse(app)]);
    const keys = await client.keys('*');
    const dumps = await Promise.all(keys.map((key) => client.dumpBuffer(key)));
    await Promise.all([1, 5000, 5001].map((id) => app.write(id, 'new')));
    await app.caughtUp();

    // So that the old filter is not brought up to date before it is asked.
    await client.acl('SETUSER', 'default', '-setbit');
    await client
      .multi(keys.map((key, at) => ['restore', key, 900_000, dumps[at], 'REPLACE']))
      .exec();

    expect(await askAll(app, [1, 5000, 5001])).toMatchObject(Array(3).fill({ text: 'new' }));
    app.cache.forget(['2']);
    expect(await app.ask(2)).toEqual({ text: 'old', source: 'redis' });
    await client.acl('SETUSER', 'default', '+setbit');
    await filterInUse(app);
  });

  it('lets a writer use the entry that it stored after its write, which is still pending', async () => {
    const app = await start({
      stalenessBoundMs,
      secondDeleteDelayMs: 50_000,
      disable: ['localCache'],
    });
    const { position } = app.heartbeat.state;
    await app.write(1, 'new');

    await eventually(async () =>
      expect(await app.ask(1)).toEqual({ text: 'new', source: 'redis' }),
    );
    expect(app.heartbeat.state.position).toBe(position);
  });

  it('adds to the filter what a writer could not, without a rebuild', async () => {
    const [writer, reader] = [await start(), await start({ stalenessBoundMs })];
    await filterInUse(reader);
    const { builds } = reader.cache.stats().filter;

    await writer.write(5000, 'created');
    await reader.caughtUp();
    const { position } = reader.heartbeat.state;
    await waitFor(() => reader.cache.stats().filter.status?.stamp.position === position);

    expect(await reader.ask(5000)).toEqual({ text: 'created', source: 'origin' });
    expect(reader.cache.stats().filter.builds).toBe(builds);
  });

  it('catches up before it judges an entry from an instance that has read further', async () => {
    const ahead = await start({ stalenessBoundMs });
    const behind = await start({
      stalenessBoundMs,
      redis: ahead.redis,
      disable: ['hotKeys', 'bloomFilter'],
    });
    // From here on it beats only when a read asks for it.
    await behind.heartbeat.beforeApplicationShutdown();
    await ahead.write(9, 'new');
    await ahead.caughtUp();
    await allFromRedis(ahead);
    const { beats } = behind.heartbeat.state;

    await behind.ask(1);

    await waitFor(() => behind.heartbeat.state.beats.completed > beats.completed);
    expect(await behind.ask(2)).toEqual({ text: 'old', source: 'redis' });
  });

  it.each([
    [
      'hides INFO and drops its connections',
      async ({ client }) => {
        await client.acl('SETUSER', 'default', '-info');
        await client.client('KILL', 'TYPE', 'normal');
      },
    ],
    [
      'is backed up as `redis-cli --rdb` does it',
      async ({ host, port }) => {
        const socket = connect(port, host);
        socket.write('SYNC\r\n');
        await once(socket, 'data');
        socket.destroy();
      },
    ],
    [
      'gains its first replica',
      async ({ host, port, client }) => {
        await freshRedis({ args: ['--replicaof', host, String(port)] });
        await waitFor(async () => (await client.info('replication')).includes('slave0'));
      },
    ],
  ])('loses nothing when Redis %s', async (_what, act) => {
    const app = await start({ stalenessBoundMs });
    await allFromRedis(app);
    const { epoch } = app.heartbeat.state;
    app.probe.loads.length = 0;

    await act(app.redis);
    await app.redisIsUp();
    await app.caughtUp();

    await allFromRedis(app);
    expect(app.loaded()).toEqual([]);
    expect(app.heartbeat.state.epoch).toBe(epoch);
  });

  it('goes on hitting, and logs the refusal, when one address is a Cluster node', async () => {
    const redis = await freshRedis({ args: ['--cluster-enabled', 'yes'] });
    await redis.call('CLUSTER', 'ADDSLOTSRANGE', 0, 16_383);
    await waitFor(async () => (await redis.call('CLUSTER', 'INFO')).includes('cluster_state:ok'));
    const warn = jest.spyOn(Logger.prototype, 'warn');
    const app = await start({ stalenessBoundMs, redis });

    await Promise.all([allFromRedis(app), filterInUse(app)]);
    await app.transactions.run(async (tx) => tx.invalidate('note', 1, 2));

    for (const id of [1, 2]) expect(await redis.client.exists(noteKey('entry', id))).toBe(0);
    const refusals = warn.mock.calls.flat().filter((line) => line.startsWith('Redis refused'));
    expect(refusals).toEqual([expect.stringContaining('CROSSSLOT')]);
    warn.mockRestore();
  });

  it('keeps trust during bulk imports while Redis is slow, and even while it is silent', async () => {
    const redis = await freshProxy(stores.redis.url);
    const [writer, reader] = [await start(), await start({ redis, redisTimeoutMs: 200 })];
    const bulk = (from) =>
      writer.transactions.run(async (tx) =>
        tx.invalidate('note', ...Array.from({ length: 1000 }, (_, n) => from + n)),
      );
    redis.delayMs = 20;
    await Promise.all([1, 1001, 2001, 3001, 4001].map(bulk));
    redis.silence();
    await waitFor(() => reader.app.get(RedisConnection).state !== 'up');
    await writer.write(1, 'new');

    // Each strong read needs a heartbeat to complete, with the imports pending or being moved.
    await eventually(async () => expect((await reader.ask(1, STRONG_READ)).text).toBe('new'));
    await reader.caughtUp();
    await reader.hold(1);
    redis.restore();
  });
});
