// What `breakwater setup` knows of the tools that manage an app's schema.
import { existsSync, readFileSync } from 'node:fs';
import type { DialectName } from '../../lib/stores/database/queryable.js';

/** The same table as the one that `setup` creates, so either of the two may run first. */
const DRIZZLE_OUTBOX = `
  export const breakwaterOutbox = pgTable('breakwater_outbox', {
    id: bigint({ mode: 'bigint' }).primaryKey().generatedByDefaultAsIdentity(),
    created_at: timestamp({ precision: 3, withTimezone: true }).notNull(),
    changes: text().notNull(),
    tags: text(),
  });`;

/** These tools drop each table that the app's own schema lacks. TypeORM, Knex and Sequelize do not. */
const SETTINGS: Record<string, (tables: string[], dialect: DialectName) => string> = {
  // On PostgreSQL, `push` tries to drop the sequence of a table that the filter hides, and stops
  // there. No setting hides a sequence, so the app's schema has to hold the outbox.
  'drizzle-orm': (_, dialect) =>
    'drizzle.config.ts, if you use `drizzle-kit push`:\n' +
    (dialect === 'mysql'
      ? "  tablesFilter: ['!breakwater_*'],"
      : `  tablesFilter: ['!breakwater_!(outbox)'],\nand to your schema:${DRIZZLE_OUTBOX}`),
  '@mikro-orm/core': () =>
    'your MikroORM options:\n  schemaGenerator: { skipTables: [/^breakwater_/] },\n' +
    'From MikroORM 7.1, also set `ignoreTriggers: true` and `ignoreRoutines: true` there.',
  '@prisma/client': (tables) =>
    'prisma.config.ts:\n  experimental: { externalTables: true },\n' +
    `  tables: { external: [${tables.map((name) => `'${name}'`).join(', ')}] },`,
};

interface Manifest {
  type?: string;
  dependencies?: object;
  devDependencies?: object;
}

/** The package.json of the folder in which the command runs. */
export function appManifest(): Manifest {
  return existsSync('package.json')
    ? (JSON.parse(readFileSync('package.json', 'utf8').trim()) as Manifest)
    : {};
}

export function appUses(name: string): boolean {
  const { dependencies, devDependencies } = appManifest();
  return name in { ...dependencies, ...devDependencies };
}

/** `tables` are Breakwater's own, with their schema on PostgreSQL. */
export function adviceToKeep(tables: string[], dialect: DialectName): string[] {
  return Object.entries(SETTINGS)
    .filter(([tool]) => appUses(tool))
    .map(
      ([, setting]) =>
        `So that your schema tool does not drop Breakwater's tables, add to ${setting(tables, dialect)}`,
    );
}
