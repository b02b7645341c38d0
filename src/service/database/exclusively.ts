import { createHash } from 'node:crypto';
import type { DataSource, QueryRunner } from 'typeorm';
import { DatabaseError } from './data-source.js';

const WAIT_SECONDS = 900;

/** Runs one `task` at a time per database. The lock ends with its session, so a crash frees it. */
export async function exclusively<T>(
  dataSource: DataSource,
  task: string,
  work: (runner: QueryRunner) => Promise<T>,
): Promise<T> {
  // A lock's name is the server's, not the database's, and holds 64 characters.
  const name = createHash('sha1').update(`${task} ${dataSource.driver.database}`).digest('hex');
  const runner = dataSource.createQueryRunner();
  try {
    // The work may use other connections, and this one must keep the lock meanwhile.
    await runner.query('SET wait_timeout = ?', [WAIT_SECONDS]);
    // Unlike a request, a command waits for a backup or for a table that is in use.
    await runner.query('SET lock_wait_timeout = ?', [WAIT_SECONDS]);
    const [lock] = await runner.query('SELECT GET_LOCK(?, ?) AS held', [name, WAIT_SECONDS]);
    if (Number(lock.held) !== 1) {
      throw new DatabaseError(`Another ${task} is still running after ${WAIT_SECONDS} s.`);
    }
    const result = await work(runner);
    await runner.query('DO RELEASE_LOCK(?)', [name]);
    return result;
  } finally {
    await runner.release();
  }
}
