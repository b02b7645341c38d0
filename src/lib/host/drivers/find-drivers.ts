// Finds the database drivers that the app has loaded, and wraps them so that they report to
// `../hearing.ts`. Each driver has a file. Read `pg.ts` next, which is the simplest.
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Borrowed } from '../../stores/database/adapter.js';
import type { DialectName } from '../../stores/database/queryable.js';
import { requiredFiles } from '../../support/packages.js';
import { hearMariadb } from './mariadb.js';
import { hearMysql2 } from './mysql2.js';
import { hearPg } from './pg.js';
import { hearPool } from './wrap.js';

type Exported = { prototype: object; Pool: { prototype: object } };

/** The files that we wrap, by the end of their paths. An ORM may bring its own copy of each. */
const FILES: [RegExp, (exported: Exported) => void][] = [
  [/\/pg\/lib\/client\.js$/, ({ prototype }) => hearPg(prototype)],
  [/\/pg-pool\/index\.js$/, ({ prototype }) => hearPool(prototype, 'connect')],
  [/\/mysql2\/lib\/connection\.js$/, ({ prototype }) => hearMysql2(prototype)],
  [/\/mysql2\/lib\/pool\.js$/, ({ prototype }) => hearPool(prototype, 'getConnection')],
  [/\/mariadb\/(promise\.js|dist\/promise\.cjs)$/, hearMariadb],
  // The pools of Knex and MikroORM, and of Sequelize.
  [/\/tarn\/dist\/Pool\.js$/, ({ Pool }) => hearPool(Pool.prototype, 'acquire')],
  [/\/sequelize-pool\/lib\/Pool\.js$/, ({ Pool }) => hearPool(Pool.prototype, 'acquire')],
];

const appRequire = createRequire(resolve(process.argv[1] ?? 'main.js'));
const seenFiles = new Set<string>();
let searchedAt = -Infinity;

/** Starts to hear every copy of a driver that the process has loaded so far. It is safe to repeat. */
export function hearLoadedDrivers(unlessWithinMs = 0): void {
  if (performance.now() - searchedAt < unlessWithinMs) return;
  searchedAt = performance.now();
  for (const [path, file] of requiredFiles(seenFiles)) {
    FILES.find(([end]) => end.test(path))?.[1](file.exports);
  }
}

/** In an app that is bundled into one file, the pool that it gave us is the only way to its driver. */
export function hearDriverOf({ connection, pool }: Borrowed['driver'], dialect: DialectName): void {
  (dialect === 'mysql' ? hearMysql2 : hearPg)(Object.getPrototypeOf(connection));
  hearPool(Object.getPrototypeOf(pool), dialect === 'mysql' ? 'getConnection' : 'connect');
}

/** Since version 3.5, `mariadb` is also an ES module, and Node keeps no list of the loaded ones. */
export async function hearMariadbModule(): Promise<void> {
  try {
    const main = appRequire.resolve('mariadb');
    if (!main.endsWith('.cjs')) return;
    hearMariadb(await import(pathToFileURL(join(dirname(main), '../promise.js')).href));
  } catch {
    // Most apps do not have it.
  }
}
