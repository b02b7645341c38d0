import { join } from 'node:path';
import type { Stack } from '../breakwater.js';
import { compare, raceOnOneCore, type Runner } from '../race.js';
import type { Case, Settings } from '../settings.js';
import { withStack } from '../with-stack.js';

const APP = join(import.meta.dirname, '../statements/app.js');
const ROUTES = {
  'one SELECT': '/select/1',
  'ten SELECTs': '/select/10',
  'an UPDATE in a transaction': '/update',
};

export const statements: Case = {
  name: 'statements',
  title: "An app's uncached requests through TypeORM, with Breakwater and without",
  async run(settings) {
    if (process.platform !== 'linux') return console.log('  Skipped: it needs taskset, on Linux.');
    await withStack({ mysqlUrl: settings.mysqlUrl, products: 0 }, async (stack) => {
      await raceOn('MySQL', stack.database.url, stack, settings);
      const { POSTGRES_URL } = process.env;
      if (POSTGRES_URL) await raceOn('PostgreSQL', POSTGRES_URL, stack, settings);
      else console.log('  For PostgreSQL too, set POSTGRES_URL to an empty database.');
    });
  },
};

async function raceOn(
  server: string,
  url: string,
  stack: Stack,
  settings: Settings,
): Promise<void> {
  for (const [work, path] of Object.entries(ROUTES)) {
    const [ours, plain] = [`${server}, ${work}`, 'without Breakwater'];
    const start = async (name: string, BREAKWATER: string): Promise<Runner> => ({
      name,
      instance: await stack.addInstance({ DATABASE_URL: url, BREAKWATER }, APP),
    });
    const startBoth = async (): Promise<Runner[]> => [
      await start(ours, 'on'),
      await start(plain, 'off'),
    ];
    compare(await raceOnOneCore(startBoth, { paths: [path] }, settings), ours, plain, 0.95);
  }
}
