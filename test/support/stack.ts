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

export const PATIENCE = { timeoutMs: 60_000, intervalMs: 50 };

/** A busy machine must not be taken for a dead Redis, or for an overloaded instance. */
export const PATIENT = { REDIS_TIMEOUT_MS: '5000', HTTP_MAX_LAG_MS: '0' };

/**
 * With no local copies, every read that misses in Redis shows it. A frozen Redis gets half of a
 * read's 700 ms, which leaves the other half for MySQL.
 */
export const REDIS_ONLY = { ...PATIENT, CACHE_LOCAL_TTL_MS: '0', REDIS_TIMEOUT_MS: '350' };
