import { freshRedis, waitFor } from '../support/index.js';
import { pagesDatabase, startPagesApp } from './binlog-app.js';

let database, apps;

const leaders = () => apps.filter((app) => app.stats().leader);
const allCurrent = () => waitFor(() => apps.every((app) => app.stats().state === 'current'));

beforeAll(async () => {
  const redis = await freshRedis();
  database = await pagesDatabase();
  apps = [];
  for (let n = 0; n < 3; n++) apps.push(await startPagesApp(database, redis));
  await redis.kill();
});

describe('with Redis dead', () => {
  test('another instance takes over, proves that it keeps up, and records a change', async () => {
    const first = await waitFor(() => leaders()[0]);
    apps = apps.filter((app) => app !== first);
    await first.close();

    const second = await waitFor(() => leaders()[0]);
    await Promise.all(apps.map((app) => app.shows('1', 'Hello')));
    await database.query("UPDATE pages SET body = 'Without Redis'");
    await waitFor(() => apps.some((app) => app.stats().events > 0));
    await Promise.all(apps.map((app) => app.shows('1', 'Without Redis')));
    await allCurrent();
    expect(second.stats().gaps).toBe(0);
  });

  test('a leader steps down when its lease was taken, and the proof runs out', async () => {
    const renewAsAnother = () =>
      database.query(
        "UPDATE breakwater_binlog_leader SET holder = 'another', renewed_at = UTC_TIMESTAMP(3)",
      );
    await waitFor(async () => {
      await renewAsAnother();
      return apps.every((app) => !app.stats().leader && app.stats().state === 'behind');
    });
    await allCurrent();
    expect(leaders()).not.toEqual([]);
  });

  test("a lease and a proof from the future do not count, since the server's clock was set back", async () => {
    await database.query(`UPDATE breakwater_binlog_leader SET holder = 'another',
      renewed_at = UTC_TIMESTAMP(3) + INTERVAL 1 HOUR, proved_at = renewed_at, lag_ms = 123456`);
    await waitFor(async () => {
      const [{ holder }] = await database.query('SELECT holder FROM breakwater_binlog_leader');
      return holder !== 'another';
    });
    await allCurrent();
    expect(apps.map((app) => app.stats().lagMs)).not.toContain(123_456);
  });
});
