// What `breakwater setup` knows of the tools that manage an app's schema.
import { existsSync, readFileSync } from 'node:fs';

/** These tools drop each table that the app's own schema lacks. TypeORM, Knex and Sequelize do not. */
const SETTINGS: Record<string, (tables: string[]) => string> = {
  'drizzle-orm': () => "drizzle.config.ts:\n  tablesFilter: ['!breakwater_*'],",
  '@mikro-orm/core': () =>
    'your MikroORM options:\n  schemaGenerator: { skipTables: [/^breakwater_/] },',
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
export function adviceToKeep(tables: string[]): string[] {
  return Object.entries(SETTINGS)
    .filter(([tool]) => appUses(tool))
    .map(
      ([, setting]) =>
        `So that your schema tool does not drop Breakwater's tables, add to ${setting(tables)}`,
    );
}
