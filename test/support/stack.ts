import { join } from 'node:path';
import { run } from '../../src/tools/launcher/programs.js';
import { Stack, type StackOptions } from '../../src/tools/rig/stack.js';
import { atEndOfFile } from './cleanup.js';
import { sharedMysqlUrl } from './servers.js';

let built: Promise<unknown> | undefined;

/** Child processes run `dist`, and an old one would test yesterday's code. */
export function ensureBuilt(): Promise<unknown> {
  const bootstrap = join(import.meta.dirname, '../../scripts/bootstrap.js');
  return (built ??= run(process.execPath, [bootstrap]).catch(({ stdout, stderr }) => {
    throw new Error(`The build failed:\n${stdout}${stderr}`);
  }));
}

/** Real instances, on the shared MySQL unless `privateMysql` asks for one to freeze or kill. */
export async function startStack(
  options: StackOptions & { privateMysql?: boolean } = {},
): Promise<Stack> {
  await ensureBuilt();
  const mysqlUrl = options.privateMysql || options.mysqlArgs ? undefined : await sharedMysqlUrl();
  const stack = await Stack.start({ mysqlUrl, ...options });
  atEndOfFile(() => stack.stop());
  return stack;
}
