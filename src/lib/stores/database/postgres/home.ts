// TypeORM's `schema` option puts an app's tables into a schema, but leaves the search_path alone.
// Our SQL is written with bare names, so for such an app we put that schema before each of them.
import type { DataSource } from 'typeorm';

/** Values are written as `E` strings, and are passed over. */
const NAMES =
  /\bE'[^']*(?:''[^']*)*'|(?<![.\w])(breakwater_(?:outbox|outbox_id_seq|log|epoch|instances))\b/g;

/**
 * Gives the schema in which Breakwater's tables are, or are to be created. It gives nothing if bare
 * names will do, because the app names no schema, or has the tables on its search_path already.
 */
export async function findHome(
  dataSource: DataSource | undefined,
  query: (sql: string) => Promise<unknown[]>,
): Promise<string | undefined> {
  const schema = dataSource?.options.type === 'postgres' ? dataSource.options.schema : undefined;
  if (!schema || !/^[\w$-]+$/.test(schema)) return undefined;
  const elsewhere = await query(`
    SELECT FROM pg_class WHERE oid = to_regclass('breakwater_outbox')
      AND to_regclass('"${schema}".breakwater_outbox') IS NULL`);
  return elsewhere.length > 0 ? undefined : schema;
}

export function inHome(home: string | undefined, sql: string): string {
  if (!home) return sql;
  return sql.replace(NAMES, (found, name?: string) => (name ? `"${home}".${name}` : found));
}
