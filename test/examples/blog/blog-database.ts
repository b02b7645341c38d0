// All that the cache's tests know about each server. Their own SQL is standard, with `?` for a value.
import { freshDatabase } from '../../support/index.js';
import { numberPlaceholders, startPgBouncer, startPostgres } from '../../support/postgres.js';
import { builtBlog } from './blog-folder.js';
import { builtPostgresBlog } from './postgres-port.js';

export interface BlogDatabase {
  url: string;
  /** Of a built blog that runs on this database. */
  folder: string;
  /** Whether triggers see the rows of every cascade, and a TRUNCATE. */
  hasExactTriggers: boolean;
  /** The names to ask for. Most find a row that is spelt in another way. */
  pageNames: string[];
  /** On a connection that no instance knows of. */
  query<Row>(sql: string, values?: unknown[]): Promise<Row[]>;
  breaksConstraint(error: unknown): boolean;
  /** Whether a query for one name may find the other. */
  isSameName(this: void, one: string, other: string): boolean;
}

const letters = new Intl.Collator('en', { sensitivity: 'base' });
const isSameName = (one: string, other: string): boolean =>
  letters.compare(one.trimEnd(), other.trimEnd()) === 0;

export async function blogOnMysql(): Promise<BlogDatabase> {
  const [folder, database] = await Promise.all([builtBlog(), freshDatabase()]);
  return {
    url: database.url,
    folder,
    hasExactTriggers: false,
    pageNames: ['CAFÉ', 'resume', 'Tides', 'naive', 'Ñandú', 'zoe'],
    query: (sql, values) => database.query(sql, values),
    breaksConstraint: (error) => (error as { sqlState?: string }).sqlState === '23000',
    isSameName,
  };
}

let postgresBlog: Promise<string> | undefined;

export async function blogOnPostgres({ isPooled = false } = {}): Promise<BlogDatabase> {
  const postgres = await startPostgres();
  const database = await postgres.createDatabase();
  return {
    url: isPooled ? (await startPgBouncer(postgres)).urlFor(database) : database.url,
    folder: await (postgresBlog ??= builtPostgresBlog(await postgres.createDatabase())),
    hasExactTriggers: true,
    // Here accents count, and letter case does not.
    pageNames: ['CAFE', 'café', 'résumé', 'Tides', 'NAïVE', 'zoe'],
    query: (sql, values) => database.query(numberPlaceholders(sql), values),
    breaksConstraint: (error) => String((error as { code?: string }).code).startsWith('23'),
    isSameName,
  };
}
