import { outboxDrained } from './freshness.js';

/** Makes the change log refuse new rows, so that writes stay pending. Heartbeats still work. */
export async function blockLog(database) {
  await outboxDrained(database);
  await database.query(
    `CREATE TRIGGER block_log BEFORE INSERT ON breakwater_log FOR EACH ROW
     SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'The test has blocked the log'`,
  );
  const [{ position }] = await database.query(
    'SELECT MAX(position) AS position FROM breakwater_log',
  );
  return {
    position: Number(position),
    /** Records a write of a product that no test reads. */
    addWrite: () =>
      database.query(
        'INSERT INTO breakwater_outbox (created_at, changes) VALUES (UTC_TIMESTAMP(3), ?)',
        [JSON.stringify([{ cache: 'product', keys: ['424242'] }])],
      ),
    unblock: () => database.query('DROP TRIGGER block_log'),
  };
}
