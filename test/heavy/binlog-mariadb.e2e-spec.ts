import { describeOnMariadb, freshRedis, privateMariadb } from '../support/index.js';
import { pagesDatabase, startPagesApp } from './binlog-app.js';

describeOnMariadb('on MariaDB', () => {
  let mariadb, redis;

  beforeAll(async () => {
    [mariadb, redis] = await Promise.all([privateMariadb(), freshRedis()]);
  });

  test('a change by plain SQL is shown', async () => {
    expect(mariadb.program.flavour).toBe('mariadb');
    const database = await pagesDatabase(mariadb);
    const app = await startPagesApp(database, redis);
    await app.cached('1');
    await database.query("UPDATE pages SET body = 'Changed'");
    await app.shows('1', 'Changed');
    await app.close();
  });
});
