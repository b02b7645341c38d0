import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type DataSource, MigrationExecutor } from 'typeorm';
import {
  AddChangeLog1798300000000,
  CreateBreakwaterTables1766620800000,
  type MigrationOptions,
  triggerMigration,
  WatchedTable,
} from '../lib/index.js';

export interface GenerateOptions extends Pick<MigrationOptions, 'language'> {
  dataSource: string;
  out: string;
}

const EXTENSIONS = { typescript: 'ts', commonjs: 'cjs', module: 'mjs' };
const OWN_MIGRATIONS = [CreateBreakwaterTables1766620800000.name, AddChangeLog1798300000000.name];

/** Gives the file that it wrote, or nothing if the installed triggers are right. */
export async function generateTriggers(
  files: string[],
  options: GenerateOptions,
): Promise<string | undefined> {
  const declared = (await Promise.all(files.map(exportsOf))).flat();
  const tables = new Set(declared.filter((one) => one instanceof WatchedTable));
  if (tables.size === 0)
    throw new Error(`No watch() declaration is exported by ${files.join(', ')}.`);

  const dataSource = await connect(options.dataSource);
  try {
    await warnOfPendingMigrations(dataSource);
    const { language, out } = options;
    // After every migration that exists, even one that is dated in the future.
    const known = dataSource.migrations.map(
      (one) => Number((one.name ?? one.constructor.name).slice(-13)) + 1,
    );
    const timestamp = Math.max(Date.now(), ...known);
    const source = await triggerMigration(dataSource, tables, { timestamp, language });
    if (!source) return undefined;
    const file = join(out, `${timestamp}-breakwater-triggers.${EXTENSIONS[language]}`);
    await mkdir(out, { recursive: true });
    await writeFile(file, source);
    return file;
  } finally {
    await dataSource.destroy();
  }
}

/** A pending migration may add a cascade, or be the trigger migration of an earlier call. */
async function warnOfPendingMigrations(dataSource: DataSource): Promise<void> {
  const pending = await new MigrationExecutor(dataSource).getPendingMigrations();
  const names = pending.map(({ name }) => name).filter((name) => !OWN_MIGRATIONS.includes(name));
  if (names.length === 0) return;
  console.warn(
    `This command looks at the database as it is now, and ${names.join(', ')} has not run there. ` +
      'Run your migrations first, or the result may be wrong.',
  );
}

async function connect(file: string): Promise<DataSource> {
  const exported = await Promise.all(await exportsOf(file));
  const dataSource = exported.find((one): one is DataSource => 'createQueryRunner' in Object(one));
  if (!dataSource) throw new Error(`${file} exports no TypeORM DataSource.`);
  if (dataSource.isInitialized) return dataSource;
  // Writing a migration must not change the database.
  return dataSource
    .setOptions({ synchronize: false, migrationsRun: false, dropSchema: false })
    .initialize();
}

/** CommonJS has its exports under `default`. A list counts as its items. */
async function exportsOf(file: string): Promise<unknown[]> {
  if (/\.[cm]?ts$/.test(file))
    throw new Error(`Build ${file} first, and name the JavaScript file.`);
  if (!existsSync(file)) throw new Error(`There is no file ${file}. Build your app first.`);
  const module: { default?: object } = await import(pathToFileURL(file).href);
  return [...Object.values(module), ...Object.values(module.default ?? {})].flat();
}
