import { Console } from 'node:console';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { DataSource } from 'typeorm';
import {
  installTriggers,
  triggerMigration,
  triggerSql,
  type WatchedTable,
} from '../../lib/index.js';
import { type DatabaseSource, queryableOf } from '../../lib/stores/database/queryable.js';
import type { MigrationOptions } from '../../lib/setup/trigger-migration.js';
import { type DatabaseOptions, declarationsIn, withDatabase, withDataSource } from './users-app.js';

export interface TriggersOptions extends DatabaseOptions {
  language?: MigrationOptions['language'] | 'sql';
  out?: string;
  delimiter?: boolean;
  install?: boolean;
}

const EXTENSIONS = { typescript: 'ts', commonjs: 'cjs', module: 'mjs', sql: 'sql' };
const OWN_MIGRATION =
  /^(CreateBreakwater(Postgres)?Tables|AddChangeLog|SetUpBreakwaterOnPostgres)\d{13}$/;

/** Gives what the command prints. */
export async function generateTriggers(files: string[], options: TriggersOptions): Promise<string> {
  const { dataSource, out, install } = options;
  const isSql = !dataSource || options.delimiter || out?.endsWith('.sql');
  const { language = isSql ? 'sql' : 'typescript' } = options;
  if (install) {
    const tables = await declarationsIn(files);
    await withDatabase(options, (source) => installTriggers(warned(source), tables));
    return 'Installed the triggers.';
  }
  if (language === 'sql') return writeSql(files, options);
  if (!dataSource) throw new Error(`A TypeORM migration in ${language} needs --data-source.`);
  const tables = await declarationsIn(files);
  return withDataSource(dataSource, (opened) => writeMigration(opened, tables, language, out));
}

/** Says what the triggers will change for programs that Breakwater does not run in. */
export function warned<Source extends DatabaseSource>(source: Source): Source {
  if (queryableOf(source).dialect === 'mysql') {
    console.warn(
      'Only if another program calls LAST_INSERT_ID(value) in a write to a watched table: it must ' +
        'now ask SELECT LAST_INSERT_ID() for that value. Ordinary insert ids do not change.',
    );
  }
  return source;
}

async function writeSql(files: string[], options: TriggersOptions): Promise<string> {
  const { out, delimiter } = options;
  // What the app's files log must not end up among the SQL.
  if (!out) globalThis.console = new Console(process.stderr);
  const tables = await declarationsIn(files);
  const sql = await withDatabase(options, (source) =>
    triggerSql(warned(source), tables, { delimiter }),
  );
  if (!out) return sql;
  const file = out.endsWith('.sql') ? out : fileIn(out, Date.now(), 'sql');
  await save(file, sql);
  return `Wrote ${file}. Run it after your other migrations.`;
}

async function writeMigration(
  dataSource: DataSource,
  tables: Set<WatchedTable>,
  language: MigrationOptions['language'],
  out = 'src/migrations',
): Promise<string> {
  await warnOfPendingMigrations(dataSource);
  const timestamp = nextTimestamp(dataSource);
  const source = await triggerMigration(dataSource, tables, { timestamp, language });
  if (!source) return 'The triggers match the declarations already.';
  warned(dataSource);
  const file = fileIn(out, timestamp, language);
  await save(file, source);
  return `Wrote ${file}. Make sure that your DataSource lists it, then build and run your migrations.`;
}

/** After every migration that is known, even one that is dated in the future. */
export function nextTimestamp(source: DatabaseSource): number {
  const { migrations = [] } = source as Partial<DataSource>;
  const known = migrations.map((one) => Number((one.name ?? one.constructor.name).slice(-13)) + 1);
  return Math.max(Date.now(), ...known);
}

/** A pending migration may add a cascade, or be the trigger migration of an earlier call. */
async function warnOfPendingMigrations(dataSource: DataSource): Promise<void> {
  const { MigrationExecutor } = await import('typeorm');
  const pending = await new MigrationExecutor(dataSource).getPendingMigrations();
  const names = pending.map(({ name }) => name).filter((name) => !OWN_MIGRATION.test(name));
  if (names.length === 0) return;
  console.warn(
    `This command looks at the database as it is now, and ${names.join(', ')} has not run there. ` +
      'Run your migrations first, or the result may be wrong.',
  );
}

function fileIn(folder: string, timestamp: number, language: keyof typeof EXTENSIONS): string {
  return join(folder, `${timestamp}-breakwater-triggers.${EXTENSIONS[language]}`);
}

export async function save(file: string, text: string): Promise<void> {
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, text);
}
