import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { describeOnPgBouncer, startPgBouncer, startPostgres } from './postgres.js';

describe('a private PostgreSQL', () => {
  let postgres;
  let database;
  beforeAll(async () => {
    postgres = await startPostgres({ work_mem: '1234kB' });
    database = await postgres.createDatabase();
  });

  it('listens on loopback, with the settings it was given', async () => {
    const settings = await database.query(`
      SELECT current_setting('listen_addresses') AS bind, current_setting('work_mem') AS memory`);
    expect(settings).toEqual([{ bind: '127.0.0.1', memory: '1234kB' }]);
  });

  it('answers nothing on an open session while frozen, and everything once resumed', async () => {
    await database.query('SELECT 1');
    postgres.freeze();
    const answer = database.query('SELECT 1 AS one');
    expect(await Promise.race([answer, sleep(100, 'silence')])).toBe('silence');
    postgres.resume();
    expect(await answer).toEqual([{ one: 1 }]);
  });

  it('comes back from a crash on its port, with all that was committed', async () => {
    await database.query('CREATE TABLE notes AS SELECT 1 AS id');
    postgres.freeze();
    await postgres.restart();
    expect(await database.query('SELECT id FROM notes')).toEqual([{ id: 1 }]);
  });

  describeOnPgBouncer('behind PgBouncer', () => {
    it('gives one session to different clients in turn', async () => {
      const pgBouncer = await startPgBouncer(postgres, { default_pool_size: 1 });
      const pool = new pg.Pool({ connectionString: pgBouncer.urlFor(database) });
      const answers = await Promise.all([1, 2].map(() => pool.query('SELECT pg_backend_pid()')));
      expect(pool.totalCount).toBe(2);
      await pool.end();
      expect(answers[0].rows).toEqual(answers[1].rows);
    });
  });
});
