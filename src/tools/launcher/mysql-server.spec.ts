import { freshDatabase, privateMysql } from '../../../test/support/index.js';

describe('a private MySQL', () => {
  let server;
  let database;
  beforeAll(async () => {
    server = await privateMysql({ args: ['--wait-timeout=1234'] });
    database = await freshDatabase(server);
  });

  it('listens on loopback, speaks utf8mb4, keeps a row binlog and takes arguments', async () => {
    const settings = await database.query(`
      SELECT @@bind_address bind, @@character_set_database charset, @@log_bin log,
             @@binlog_format format, @@wait_timeout wait`);
    expect(settings).toEqual([
      { bind: '127.0.0.1', charset: 'utf8mb4', log: 1, format: 'ROW', wait: 1234 },
    ]);
  });

  it('comes back from a crash on its port, with all that was committed', async () => {
    await database.query('CREATE TABLE notes (id INT PRIMARY KEY)');
    await database.query('INSERT INTO notes VALUES (1)');
    await server.restart();
    expect(await database.query('SELECT id FROM notes')).toEqual([{ id: 1 }]);
  });
});
