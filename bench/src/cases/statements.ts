import { join } from 'node:path';
import type { Stack } from '../breakwater.js';
import { compare, raceOnOneCore, type Runner } from '../race.js';
import { onEachServer } from '../servers.js';
import type { Case, Settings } from '../settings.js';
import { withStack } from '../with-stack.js';

const APP = join(import.meta.dirname, '../statements/app.js');
/** Only an app with cached methods gives each request an async context. */
const APPS = { tables: 'hearing', methods: 'hearing and request context', off: 'no Breakwater' };
const ROUTES = {
  'ten SELECTs': '/select/10',
  'an UPDATE in a transaction': '/update',
};

export const statements: Case = {
  name: 'statements',
  title: "An app's uncached requests through TypeORM, with Breakwater and without",
  async run(settings) {
    if (process.platform !== 'linux') return console.log('  Skipped: it needs taskset, on Linux.');
    await withStack({ mysqlUrl: settings.mysqlUrl, products: 0 }, (stack) =>
      onEachServer(settings, async (server) =>
        raceOn(server.name, await server.createDatabase(), stack, settings),
      ),
    );
  },
};

async function raceOn(
  server: string,
  url: string,
  stack: Stack,
  settings: Settings,
): Promise<void> {
  for (const [work, path] of Object.entries(ROUTES)) {
    console.log(`  ${server}, ${work}`);
    const startAll = async (): Promise<Runner[]> => {
      const runners: Runner[] = [];
      // One after another, because each creates the tables if they are missing.
      for (const [BREAKWATER, name] of Object.entries(APPS)) {
        const instance = await stack.addInstance({ DATABASE_URL: url, BREAKWATER }, APP);
        runners.push({ name, instance });
      }
      return runners;
    };
    const rates = await raceOnOneCore(startAll, { paths: [path] }, settings);
    for (const ours of [APPS.tables, APPS.methods]) compare(rates, ours, APPS.off, 0.95);
  }
}
