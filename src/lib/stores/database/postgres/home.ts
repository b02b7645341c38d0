// The *home* is the schema of Breakwater's tables. TypeORM's `schema` option puts an app's tables
// into a schema, but leaves the search_path alone. So for such an app, our SQL must name the schema.
//
// The SQL is written with bare names, and `inHome` adds the schema just before it is sent. It cannot
// be added earlier: a generated migration may run in another schema than the one it was made in.
import type { DataSource } from 'typeorm';

const OUR_NAMES = /(?<![.\w])breakwater_(?:outbox|outbox_id_seq|log|epoch|instances)\b/g;
/** Values are written as `E` strings. A value, such as a tag, may contain one of our names. */
const VALUE = /(\bE'[^']*(?:''[^']*)*')/;
/** Where new tables go. `inHome` replaces this with the home's name. */
const DEFAULT_HOME = 'current_schema() /* home */';

/** The id of the schema that holds Breakwater's tables, or that will once they are created. */
export const HOME_SCHEMA = `coalesce(
  (SELECT relnamespace FROM pg_class WHERE oid = to_regclass('breakwater_outbox')),
  (SELECT oid FROM pg_namespace WHERE nspname = ${DEFAULT_HOME}))`;

/**
 * Gives the home, or nothing if bare names will do: the app names no schema, or it has the tables on
 * its search_path already.
 */
export async function findHome(
  dataSource: DataSource | undefined,
  query: (sql: string) => Promise<unknown[]>,
): Promise<string | undefined> {
  const schema = dataSource?.options.type === 'postgres' ? dataSource.options.schema : undefined;
  // The name is written into SQL, so it must need no escaping.
  if (!schema || !/^[\w$-]+$/.test(schema)) return undefined;
  const elsewhere = await query(`
    SELECT FROM pg_class WHERE oid = to_regclass('breakwater_outbox')
      AND to_regclass('"${schema}".breakwater_outbox') IS NULL`);
  return elsewhere.length > 0 ? undefined : schema;
}

export function inHome(home: string | undefined, sql: string): string {
  if (!home) return sql;
  const qualify = (code: string): string =>
    code
      .replace(OUR_NAMES, (name) => `"${home}".${name}`)
      .replaceAll(DEFAULT_HOME, () => `'${home}'`);
  // `split` puts the values at the odd indexes.
  return sql
    .split(VALUE)
    .map((piece, index) => (index % 2 ? piece : qualify(piece)))
    .join('');
}
