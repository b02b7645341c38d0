import type { OwnSql, LogPosition, Skipped } from '../own-sql.js';

/**
 * The id of a new outbox row. Taking it from a sequence would change what `lastval()` tells the
 * writer. It is the time in microseconds, cut to 41 bits (25 days), and then the 22 bits of the
 * server process's id. So no two sessions get the same id, and new rows lie together in the index.
 */
export const OUTBOX_ID =
  '((extract(epoch FROM clock_timestamp()) * 1e6)::bigint & 2199023255551) << 22 | (pg_backend_pid() & 4194303)';

/**
 * Values are written into the SQL text, because only a statement without parameters can share one
 * message with its time limits. The server commits that message by itself, so an instance cannot
 * freeze between a statement and its COMMIT. In an `E` string, backslashes mean the same whatever
 * the server's settings.
 */
const text = (value: string | null): string =>
  value === null ? 'NULL' : `E'${value.replace(/['\\]/g, '$&$&')}'`;

/**
 * `now()` would give the time at which the transaction began. The queries below return numbers as
 * text, so that the pool's type parsers cannot change them.
 */
const NOW = 'clock_timestamp()';
const ageOf = (column: string): string => `(extract(epoch FROM ${NOW} - ${column}) * 1e6)::text`;
const CREATED_MS = '(extract(epoch FROM created_at) * 1000)::bigint';
const IS_LIVE = `seen_at > ${NOW} - interval '5 seconds'`;

const READ_BY_HEARTBEAT = ['breakwater_outbox', 'breakwater_log', 'breakwater_epoch'].map(
  (name) => `'${name}'`,
);
/** Under row-level security, a query raises no error for the rows that it may not see. */
const DOUBT = `CASE
  WHEN pg_is_in_recovery() OR current_setting('default_transaction_read_only')::boolean
    THEN 'read-only'
  WHEN ${READ_BY_HEARTBEAT.map((table) => `row_security_active(${table})`).join(' OR ')}
    THEN 'row-security' END`;
/** A role sees the rows that any permissive policy and every restrictive one allows. */
const HIDDEN_TABLES = `
  SELECT name FROM unnest(ARRAY[${READ_BY_HEARTBEAT.join()}]) name
  WHERE row_security_active(name) AND (
    SELECT bool_or(polpermissive AND rule = 'true') AND bool_and(polpermissive OR rule = 'true')
    FROM pg_policy, pg_get_expr(polqual, polrelid) rule
    WHERE polrelid = name::regclass AND polcmd IN ('r', '*') AND rule IS NOT NULL AND EXISTS (
      SELECT FROM unnest(polroles) role
      WHERE CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END)
  ) IS NOT TRUE`;

const logRow = ({ position, token }: LogPosition): string =>
  `breakwater_log WHERE position = ${position} AND token = ${text(token)}`;

/** The server tests every row of a flood with this, so it does not parse their JSON. */
function isNotSkipped({ tables, caches, otherTag }: Skipped): string {
  const otherChanges = caches.reduce(
    (sql, name) => `replace(${sql}, ${text(`"cache":"${name}"`)}, '')`,
    'changes',
  );
  return `CASE WHEN tags LIKE '{"table"%'
    THEN lower(split_part(tags, '"', 4) COLLATE "C") NOT IN (${['', ...tables].map(text).join()})
    ELSE ${otherChanges} LIKE '%"cache"%' OR tags ~ ${text(otherTag)} END`;
}

export const POSTGRES_SQL: OwnSql = {
  tables: 'breakwater_outbox, breakwater_log, breakwater_epoch, breakwater_instances',
  hiddenTables: HIDDEN_TABLES,

  addToOutbox: (changes, tags) => [
    `INSERT INTO breakwater_outbox (id, created_at, changes, tags)
     VALUES (${OUTBOX_ID}, ${NOW}, $1, $2) RETURNING id::text`,
    [changes, tags ?? null],
  ],
  snapshot: (from, logRows, outboxRows, skipped) => [
    `SELECT 'epoch' AS source, NULL AS number, token AS label, NULL AS "ageUs",
            NULL AS changes, NULL AS tags
     FROM breakwater_epoch
     UNION ALL (SELECT 'outbox', id::text, ${CREATED_MS}::text, ${ageOf('created_at')}, changes, tags
                FROM breakwater_outbox o WHERE ${skipped ? isNotSkipped(skipped) : 'true'}
                ORDER BY o.id LIMIT ${outboxRows})
     UNION ALL (SELECT 'log', position::text, token, ${ageOf('created_at')}, NULL,
                       CASE position WHEN ${from} THEN '[]' ELSE tags END
                FROM breakwater_log l WHERE position >= ${from} ORDER BY l.position LIMIT ${logRows})
     UNION ALL (SELECT 'server', NULL, extract(epoch FROM pg_postmaster_start_time())::text, NULL,
                       NULL, ${DOUBT})`,
  ],
  appendToLog: (previous, token, tags) => [
    `INSERT INTO breakwater_log (position, token, created_at, tags)
     SELECT position + 1, ${text(token)}, ${NOW}, ${text(tags)} FROM ${logRow(previous)}
     ON CONFLICT DO NOTHING`,
  ],
  removeFromOutbox: (rows, logged) => [
    `DELETE FROM breakwater_outbox o
     USING unnest('{${rows.map(({ id }) => BigInt(id)).join()}}'::bigint[],
                  '{${rows.map(({ createdAt }) => BigInt(createdAt)).join()}}'::bigint[])
       AS moved (id, created_ms)
     WHERE o.id = moved.id AND ${CREATED_MS} = created_ms
       AND EXISTS (SELECT FROM ${logRow(logged)})`,
  ],
  pruneLog: (kept) => [
    `DELETE FROM breakwater_log
     WHERE position < ${kept.position} AND EXISTS (SELECT FROM ${logRow(kept)})`,
  ],
  startLog: (token) => [
    `INSERT INTO breakwater_log (position, token, created_at, tags)
     SELECT 1, ${text(token)}, ${NOW}, '[]' WHERE NOT EXISTS (SELECT FROM breakwater_log)
     ON CONFLICT DO NOTHING`,
  ],
  changeEpoch: (token) => [`UPDATE breakwater_epoch SET token = ${text(token)}`],
  replaceEpoch: (token) => [
    `INSERT INTO breakwater_epoch (id, token) VALUES (1, ${text(token)})
     ON CONFLICT (id) DO UPDATE SET token = excluded.token`,
  ],

  checkIn: ({ id, watching, report, aheadMs }) => [
    `INSERT INTO breakwater_instances (id, seen_at, watching, report)
     VALUES (${text(id)}, ${NOW} + interval '${aheadMs} ms', ${watching}, ${text(report)})
     ON CONFLICT (id) DO UPDATE
     SET seen_at = excluded.seen_at, watching = excluded.watching, report = excluded.report`,
  ],
  countInstances: (id) => [
    `SELECT count(*)::text AS live,
            (count(*) FILTER (WHERE watching AND id <> ${text(id)}))::text AS watchers,
            ${ageOf(`max(seen_at) FILTER (WHERE id = ${text(id)})`)} AS "ownAgeUs"
     FROM breakwater_instances WHERE ${IS_LIVE}`,
  ],
  otherInstances: (id) => [
    `SELECT id, ${ageOf('seen_at')} AS "ageUs", report
     FROM breakwater_instances WHERE id <> ${text(id)} AND ${IS_LIVE}`,
  ],
  leave: (id) => [
    `DELETE FROM breakwater_instances
     WHERE id = ${text(id)} OR (seen_at < ${NOW} - interval '1 minute' AND id NOT LIKE '@%')`,
  ],
};
