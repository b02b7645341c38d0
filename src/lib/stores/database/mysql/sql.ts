import type { OwnSql, Skipped, Sql } from '../own-sql.js';

/** MariaDB reads the first comment and skips the second; MySQL does the opposite. */
export const sessionVariable = (name: string): string =>
  `/*M! @@SESSION.tx_${name} */ /*!50700 @@SESSION.transaction_${name} */`;

export const IS_WRITABLE = `CONCAT(@@read_only, @@innodb_read_only, ${sessionVariable('read_only')})
  REGEXP '^(0|OFF)+$'`;

const NOW = 'UTC_TIMESTAMP(3)';
const ageOf = (column: string): string => `TIMESTAMPDIFF(MICROSECOND, ${column}, ${NOW})`;
const AHEAD = `${NOW} + INTERVAL ? * 1000 MICROSECOND`;
const IS_LIVE = `seen_at > ${NOW} - INTERVAL 5 SECOND`;
/** Tables that were created at different times may differ in collation, which a UNION refuses. */
const text = (value: string): string => `CONVERT(${value} USING utf8mb4)`;
/** MariaDB has no `server_uuid`, and skips that comment. Its replicas differ in `server_id`. */
const SERVER = `CONCAT_WS(' ', @@server_id /*!50700 , @@server_uuid */)`;

/**
 * The server tests every row of a flood with this, so it avoids JSON functions, and uses a regular
 * expression only for lists of tags. It compares bytes, because a collation would take the cache
 * `Note` for `note`.
 */
function isNotSkipped({ tables, caches, otherTag }: Skipped): Required<Sql> {
  const table = `SUBSTRING_INDEX(LOWER(SUBSTRING_INDEX(tags, '"', 4)), '"', -1)`;
  const otherChanges = caches.reduce((sql) => `REPLACE(${sql}, ?, '')`, 'CAST(changes AS BINARY)');
  // The spelling of our own triggers is tried first, which saves a third of the time.
  const starts = tables.map((name) => `{"table": "${name.replace(/[!%_]/g, '!$&')}"%`);
  return [
    `${starts.map(() => "(tags LIKE ? ESCAPE '!') IS NOT TRUE AND ").join('')}
     IF(tags LIKE '{"table"%', CAST(${table} AS BINARY) NOT IN (?),
        LOCATE('"cache"', ${otherChanges}) > 0 OR tags REGEXP ?)`,
    [...starts, ['', ...tables], ...caches.map((name) => `"cache":"${name}"`), `(?-i)${otherTag}`],
  ];
}

const snapshotWhere = (condition: string): string => `
  SELECT 'epoch' AS source, NULL AS number, ${text('token')} AS label, NULL AS ageUs,
         NULL AS changes, NULL AS tags
  FROM breakwater_epoch
  UNION ALL (SELECT 'outbox', id, ${text('created_at')}, ${ageOf('created_at')}, changes, ${text('tags')}
             FROM breakwater_outbox WHERE ${condition} ORDER BY id LIMIT ?)
  UNION ALL (SELECT 'log', position, ${text('token')}, ${ageOf('created_at')}, NULL,
                    ${text("IF(position = ?, '[]', tags)")}
             FROM breakwater_log WHERE position >= ? ORDER BY position LIMIT ?)
  UNION ALL (SELECT 'server', NULL, ${text(SERVER)}, NULL, NULL,
                    ${text(`IF(${IS_WRITABLE}, NULL, 'read-only')`)})`;

export const MYSQL_SQL: OwnSql = {
  // The log is left out, because the boot creates that table if it is missing.
  tables: 'breakwater_outbox, breakwater_epoch, breakwater_instances, breakwater_binlog',

  addToOutbox: (changes, tags) => [
    `INSERT INTO breakwater_outbox (created_at, changes, tags) VALUES (${NOW}, ?, ?)`,
    [changes, tags ?? null],
  ],
  snapshot(from, logRows, outboxRows, skipped) {
    const [condition, values] = skipped ? isNotSkipped(skipped) : ['TRUE', []];
    return [snapshotWhere(condition), [...values, outboxRows, from, from, logRows]];
  },
  appendToLog: (previous, token, tags) => [
    `INSERT INTO breakwater_log (position, token, created_at, tags)
     SELECT position + 1, ?, ${NOW}, ? FROM breakwater_log WHERE position = ? AND token = ?`,
    [token, tags, previous.position, previous.token],
  ],
  removeFromOutbox(rows, logged) {
    const identities = rows.map(({ id, createdAt }) => [BigInt(id), createdAt]);
    return [
      // The index is forced, because a table scan would wait for the row of any writer that has
      // stalled before its COMMIT.
      `DELETE o FROM breakwater_outbox o FORCE INDEX (PRIMARY)
       JOIN breakwater_log l ON l.position = ? AND l.token = ?
       WHERE o.id IN (?) AND (o.id, o.created_at) IN (?)`,
      [logged.position, logged.token, identities.map(([id]) => id), identities],
    ];
  },
  pruneLog: (kept) => [
    `DELETE old FROM breakwater_log old
     JOIN breakwater_log kept ON kept.position = ? AND kept.token = ?
     WHERE old.position < ?`,
    [kept.position, kept.token, kept.position],
  ],
  startLog: (token) => [
    `INSERT IGNORE INTO breakwater_log (position, token, created_at, tags)
     SELECT 1, ?, ${NOW}, '[]' FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM breakwater_log)`,
    [token],
  ],
  changeEpoch: (token) => ['UPDATE breakwater_epoch SET token = ?', [token]],
  replaceEpoch: (token) => [`REPLACE INTO breakwater_epoch VALUES (1, ?, '')`, [token]],

  checkIn: ({ id, watching, report, aheadMs }) => [
    `INSERT INTO breakwater_instances (id, seen_at, watching, report) VALUES (?, ${AHEAD}, ?, ?)
     ON DUPLICATE KEY UPDATE seen_at = ${AHEAD}, watching = ?, report = ?`,
    [id, aheadMs, watching, report, aheadMs, watching, report],
  ],
  countInstances: (id) => [
    `SELECT COUNT(*) AS live, SUM(watching AND id <> ?) AS watchers,
            ${ageOf('MAX(IF(id = ?, seen_at, NULL))')} AS ownAgeUs
     FROM breakwater_instances WHERE ${IS_LIVE}`,
    [id, id],
  ],
  otherInstances: (id) => [
    `SELECT id, ${ageOf('seen_at')} AS ageUs, report
     FROM breakwater_instances WHERE id <> ? AND ${IS_LIVE}`,
    [id],
  ],
  leave: (id) => [
    `DELETE FROM breakwater_instances
     WHERE id = ? OR (seen_at < ${NOW} - INTERVAL 1 MINUTE AND id NOT LIKE '@%')`,
    [id],
  ],
};
