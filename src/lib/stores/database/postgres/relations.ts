// Parts of the queries that look at PostgreSQL's catalog, which every role may read.
import { HOME_SCHEMA } from './home.js';

/** The key of an advisory lock. A transaction holds it if its write found no outbox. */
export const UNRECORDED_LOCK = 1_651_666_785;

/**
 * Tables and views. `name` is the same for every app that shares the outbox, whatever its
 * search_path.
 */
export const RELATIONS = `(
  SELECT c.oid, c.relname, c.relkind, n.nspname,
         CASE WHEN n.oid = ${HOME_SCHEMA} THEN '' ELSE n.nspname || '.' END || c.relname AS name
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm'))`;

/**
 * An array of the table's id, and those of its partitions and inheritance children at any depth.
 */
export function familyOf(table: string): string {
  return `ARRAY(
    WITH RECURSIVE tree(id) AS (
      SELECT ${table}::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = id
    ) SELECT id FROM tree)`;
}

/**
 * Statement triggers fire only on the table that the statement names. This SQL gives a message
 * about a kind of write that the triggers would miss, or NULL if there is none.
 */
export function blindSpotOf(family: string): string {
  return `coalesce(
    (SELECT format('A write to %s changes rows of %s, and fires none of its triggers. Watch the topmost table.',
                   inhparent::regclass, inhrelid::regclass)
     FROM pg_inherits WHERE inhrelid = ANY (${family}) AND inhparent <> ALL (${family}) LIMIT 1),
    (SELECT format('%s is a foreign table, so its rows can change on another server.', ftrelid::regclass)
     FROM pg_foreign_table WHERE ftrelid = ANY (${family}) LIMIT 1),
    (SELECT format('Logical replication writes to %s, and fires no statement triggers. Use the publisher.',
                   srrelid::regclass)
     FROM pg_subscription_rel WHERE srrelid = ANY (${family}) LIMIT 1))`;
}
