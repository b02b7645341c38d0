import { readDatabaseConfig } from '../../src/service/config/index.js';
import { migrate } from '../../src/service/database/migrate.js';
import { seed } from '../../src/service/database/seed.js';
import { Database } from '../../src/tools/rig/database.js';
import { expectProblem, startApp } from '../support/app.js';
import { hostDatabase, onConnections, raise } from '../support/host-database.js';
import {
  atEndOfFile,
  eventually,
  freshDatabase,
  freshProxy,
  privateMysql,
  waitFor,
} from '../support/index.js';

const WHO = 'SELECT name FROM who';
const TOUCH = 'UPDATE who SET touched = touched + 1';

describe('a MySQL switchover', () => {
  let old, next, name, url, host;

  const setReadOnly = (value) => old.query('SET GLOBAL read_only = ?', [value]);
  const startService = () => startApp({ database: old, env: { DATABASE_URL: url, BINLOG: 'off' } });
  const serversInPool = async () =>
    new Set((await onConnections(host.dataSource, 10, WHO)).map((row) => row.name));

  beforeAll(async () => {
    next = await freshDatabase();
    old = await Database.create((await privateMysql()).url, next.name);
    atEndOfFile(() => old.close());
    for (const [who, database] of Object.entries({ old, next })) {
      // `read_only` does not stop root.
      await database.query("CREATE USER ?@'%'", [next.name]);
      await database.query("GRANT ALL ON ??.* TO ?@'%'", [next.name, next.name]);
      const config = readDatabaseConfig({ DATABASE_URL: database.url });
      await migrate(config);
      await seed(config, 20);
      await database.query('CREATE TABLE who AS SELECT ? AS name, 0 AS touched', [who]);
    }
  });
  beforeEach(async () => {
    await setReadOnly(0);
    name = await freshProxy(old.url);
    url = Object.assign(new URL(name.url), { username: next.name }).href;
    host = await hostDatabase(url);
    await host.mysql.write(TOUCH);
  });
  afterEach(() => host.close());

  it('keeps no connection that was opened while the name still led to the old primary', async () => {
    await setReadOnly(1);
    await expect(host.mysql.write(TOUCH)).rejects.toThrow(/read-only/);
    expect(host.mysql.isReadOnly).toBe(true);
    expect(await host.mysql.read(WHO)).toEqual([{ name: 'old' }]);
    // The host holds these, so the next write opens a connection of its own and never fails.
    const held = [1, 2, 3].map(() => host.dataSource.createQueryRunner());
    await Promise.all(held.map((runner) => runner.query(WHO)));

    name.leadTo(next.url);
    await eventually(() => host.mysql.write(TOUCH));
    expect(host.mysql.isReadOnly).toBe(false);
    expect(await held[0].query(WHO)).toEqual([{ name: 'old' }]);
    for (const runner of held) await runner.release();

    expect(await serversInPool()).toEqual(new Set(['next']));
  });

  it('drops the old connections when the name moves first, and no write ever fails', async () => {
    const held = [1, 2, 3].map(() => host.dataSource.createQueryRunner());
    await Promise.all(held.map((runner) => runner.query(WHO)));
    name.leadTo(next.url);
    await host.mysql.write(TOUCH);
    await setReadOnly(1);
    for (const runner of held) await runner.release();

    await eventually(async () => {
      await Promise.all([1, 2, 3].map(() => host.mysql.read(WHO)));
      expect(await serversInPool()).toEqual(new Set(['next']));
    });
  });

  it('drops the whole pool at the first refused write', async () => {
    await onConnections(host.dataSource, 10, WHO);
    await host.mysql.write(TOUCH);
    await setReadOnly(1);
    name.leadTo(next.url);
    await host.mysql.write(TOUCH).catch(() => undefined);

    expect(await serversInPool()).toEqual(new Set(['next']));
  });

  it('moves an account that may write to a read-only server', async () => {
    const root = await hostDatabase(name.url);
    await root.mysql.write(TOUCH);
    await setReadOnly(1);
    name.leadTo(next.url);

    await eventually(async () => {
      await root.mysql.write(TOUCH);
      expect(await root.mysql.read(WHO)).toEqual([{ name: 'next' }]);
    });
  });

  it('notices when the same server takes writes again', async () => {
    await setReadOnly(1);
    await expect(host.mysql.write(TOUCH)).rejects.toThrow(/read-only/);
    await host.mysql.read(WHO);
    expect(host.mysql.isReadOnly).toBe(true);

    await setReadOnly(0);
    await eventually(async () => {
      await host.mysql.write(TOUCH);
      expect(host.mysql.isReadOnly).toBe(false);
    });
  });

  it('goes on reading meanwhile, and does not reconnect for every refused write', async () => {
    await setReadOnly(1);
    const startedAt = performance.now();
    const connections = new Set();
    for (let writes = 0; writes < 50; writes++) {
      await expect(host.mysql.write(TOUCH)).rejects.toThrow(/read-only/);
      connections.add((await host.mysql.read('SELECT CONNECTION_ID() AS id'))[0].id);
    }

    // Each drop costs a few connections. Without the pause, there would be one for each write.
    const drops = 1 + (performance.now() - startedAt) / 250;
    expect(connections.size).toBeLessThanOrEqual(4 * drops);
  });

  it.each([1290, 1792, 1836])('answers error %i with 503, on a new connection', async (errno) => {
    const [before] = await host.mysql.read('SELECT CONNECTION_ID() AS id');
    const write = host.transactions.run(({ manager }) => manager.query(raise(errno)));

    await expect(write).rejects.toMatchObject({ status: 503, code: 'database-unavailable' });
    expect(
      await onConnections(host.dataSource, 10, 'SELECT CONNECTION_ID() AS id'),
    ).not.toContainEqual(before);
  });

  it('makes the service say so, and then write to the new primary', async () => {
    const app = await startService();
    const health = async () => (await app.reader.get('/health/ready').expect(200)).body;
    const rename = () => app.writer.patch('/products/1').send({ name: 'Moved' });

    await setReadOnly(1);
    await eventually(async () =>
      expect((await health()).details.mysql).toEqual({ status: 'degraded', message: 'read-only' }),
    );
    expectProblem(await rename(), 503, 'database-unavailable');
    await app.reader.get('/products/2').expect(200);

    name.leadTo(next.url);
    await waitFor(async () => (await health()).status === 'ok');
    await rename().expect(200);
    expect(await next.query('SELECT name FROM products WHERE id = 1')).toEqual([{ name: 'Moved' }]);
    const ours = 'SELECT id FROM information_schema.processlist WHERE user = ?';
    await host.close();
    await eventually(async () => expect(await old.query(ours, [next.name])).toEqual([]));
    await app.nest.close();
  });

  it('moves an instance that takes only reads, which then shows the writes of others', async () => {
    const reader = await startService();
    const writer = await startApp({ database: next, env: { BINLOG: 'off' } });
    const read = async () => (await reader.reader.get('/products/3')).body.name;
    await read();

    await setReadOnly(1);
    name.leadTo(next.url);
    await writer.writer.patch('/products/3').send({ name: 'Elsewhere' }).expect(200);

    await eventually(async () => expect(await read()).toBe('Elsewhere'));
  });
});
