import { freshDatabase } from '../../../test/support/index.js';

describe('a private MySQL', () => {
  it('listens on loopback, speaks utf8mb4 and keeps a row binlog', async () => {
    const database = await freshDatabase();
    const settings = await database.query(
      'SELECT @@bind_address bind, @@character_set_database charset, @@log_bin log, @@binlog_format format',
    );
    expect(settings).toEqual([{ bind: '127.0.0.1', charset: 'utf8mb4', log: 1, format: 'ROW' }]);
  });
});
