import { extname, join } from 'node:path';
import {
  createBreakwaterTables,
  installTriggers,
  triggerMigration,
  triggerSql,
} from '../../lib/index.js';
import type { WatchPlan } from '../../lib/rows/watch-plan.js';
import { appTables, planTriggers, type TriggerOptions } from '../../lib/setup/needed-triggers.js';
import type { MigrationOptions } from '../../lib/setup/trigger-migration.js';
import { POSTGRES_SQL } from '../../lib/stores/database/postgres/sql.js';
import { type DatabaseSource, queryableOf } from '../../lib/stores/database/queryable.js';
import { MYSQL_TABLES } from '../../lib/setup/mysql.migrations.js';
import { nextTimestamp, save, warned } from './generate-triggers.js';
import { adviceToKeep, appManifest, appUses } from './schema-tools.js';
import { type DatabaseOptions, withDatabase } from './users-app.js';

export interface SetupOptions extends DatabaseOptions {
  all?: boolean;
  only?: boolean;
  hot: string[];
  out?: string;
  delimiter?: boolean;
}

/** Gives what the command prints. */
export function setUp(given: string[], options: SetupOptions): Promise<string> {
  const { all, only, out } = options;
  const wanted: TriggerOptions = { hot: listed(options.hot), keepOthers: !only };
  return withDatabase(options, async (source) => {
    const tables = [...listed(given), ...(all ? await appTables(source) : [])];
    // This fails for a wrong name, before anything is changed.
    const plan = await planTriggers(source, tables, wanted);
    if (plan.tables.size > 0) warned(source);
    let done = 'Set up the tables breakwater_*, and the triggers. For a migration, use --out.';
    if (out) {
      done = `Wrote ${await writeMigration(source, tables, { ...options, ...wanted, out })}. Run it after your other migrations.`;
    } else {
      await createBreakwaterTables(source);
      await installTriggers(source, tables, wanted);
    }
    const advice = adviceToKeep(await ownTables(source), queryableOf(source).dialect);
    return [done, describe(plan), ...advice].join('\n\n');
  });
}

/** Takes `users,articles` too. */
function listed(names: string[]): string[] {
  return names.flatMap((name) => name.split(/[,\s]+/)).filter(Boolean);
}

/** The file's extension chooses between SQL and TypeORM. In a folder, the app's packages do. */
async function writeMigration(
  source: DatabaseSource,
  tables: string[],
  { out, ...options }: TriggerOptions & { out: string; delimiter?: boolean },
): Promise<string> {
  const languages: Record<string, MigrationOptions['language'] | 'sql'> = {
    '.sql': 'sql',
    '.ts': 'typescript',
    '.cjs': 'commonjs',
    '.mjs': 'module',
    '.js': appManifest().type === 'module' ? 'module' : 'commonjs',
  };
  const timestamp = nextTimestamp(source);
  const isFile = extname(out) in languages;
  const file = isFile
    ? out
    : join(out, `${timestamp}-breakwater.${appUses('typeorm') ? 'ts' : 'sql'}`);
  const language = languages[extname(file)]!;
  const whole = { ...options, withTables: true };
  const text = await (language === 'sql'
    ? triggerSql(source, tables, whole)
    : triggerMigration(source, tables, { ...whole, timestamp, language }));
  await save(file, text!);
  return file;
}

function describe({ tables }: WatchPlan): string {
  if (tables.size === 0) return 'No table is watched. Name those that you read, or pass --all.';
  const lines = [...tables.values()].map(({ name, selectors, columns }) => {
    const by = new Set(selectors.flatMap(({ column }) => column?.name ?? []));
    const cold = selectors.find(({ when }) => when)?.when?.map((column) => column.name);
    const hot = columns.flatMap((column) =>
      cold?.includes(column.name) === false ? column.name : [],
    );
    return `  ${name}: ${[...by].join(', ') || 'no key'}${hot.length > 0 ? ` (hot: ${hot.join(', ')})` : ''}`;
  });
  return [
    'Watched tables, with the columns by which a read can depend on single rows:',
    ...lines.toSorted(),
  ].join('\n');
}

async function ownTables(source: DatabaseSource): Promise<string[]> {
  const database = queryableOf(source);
  if (database.dialect === 'mysql')
    return MYSQL_TABLES.join().match(/(?<=EXISTS )breakwater_\w+/g)!;
  const [here] = await database.query<{ schema: string }>('SELECT current_schema() AS schema');
  return POSTGRES_SQL.tables.split(', ').map((name) => `${here!.schema}.${name}`);
}
