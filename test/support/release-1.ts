import { join } from 'node:path';
import { run } from '../../src/tools/launcher/programs.js';
import {
  type Env,
  type Instance,
  runBreakwater,
  type Stack,
  type StackOptions,
} from '../../src/tools/rig/index.js';
import { freshDatabase } from './servers.js';
import { startStack } from './stack.js';

const ROOT = join(import.meta.dirname, '../..');
let folder: Promise<string> | undefined;

/** The real release 1, built from its commit. Fails with the cause where git has no history. */
export function release1Folder(): Promise<string> {
  const builder = join(ROOT, 'scripts/release-1.js');
  return (folder ??= run(process.execPath, [builder]).then(({ stdout }) => stdout.trim()));
}

async function program(): Promise<string> {
  return join(await release1Folder(), 'dist/src/main.js');
}

export async function runRelease1(args: string[], env: Env) {
  return run(process.execPath, [await program(), ...args], { cwd: await release1Folder(), env });
}

/** Stores that release 1 has migrated and seeded, with no instance on them yet. */
export async function startRelease1Stack({ products = 100, ...options }: StackOptions = {}) {
  const database = await freshDatabase();
  await runRelease1(['migrate'], { DATABASE_URL: database.url });
  await runRelease1(['seed', '--count', String(products)], { DATABASE_URL: database.url });
  return startStack({ ...options, database, instances: 0 });
}

export async function addRelease1Instance(stack: Stack, env: Env = {}): Promise<Instance> {
  return stack.addInstance(env, await program());
}

/** Takes today's schema back to release 1's with the command in CHANGELOG.md. */
export async function rollBack(databaseUrl: string): Promise<void> {
  await runBreakwater(['migrate', '--revert', 'AddChangeLog1798300000000'], {
    DATABASE_URL: databaseUrl,
  });
}
