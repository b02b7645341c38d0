import { join } from 'node:path';
import type { Command } from '../launcher/managed-process.js';
import { run } from '../launcher/programs.js';

export type Env = Record<string, string | undefined>;

// The tests load this file from `src`, and everyone else from `dist/src`.
export const PACKAGE_ROOT = import.meta.dirname.replace(/(\/dist)?\/src\/tools\/rig$/, '');
const BUILT = join(PACKAGE_ROOT, 'dist/src');

/** The built program, with `env` as its whole environment, in a folder that has no `.env`. */
export function breakwaterCommand(args: string[], env: Env): Command {
  return {
    file: process.execPath,
    args: [join(BUILT, 'main.js'), ...args],
    cwd: BUILT,
    env: { PATH: process.env.PATH, ...env },
  };
}

/** Runs a command to its end, and rejects unless it exits with 0. */
export function runBreakwater(
  args: string[],
  env: Env,
): Promise<{ stdout: string; stderr: string }> {
  const command = breakwaterCommand(args, env);
  return run(command.file, command.args, { cwd: command.cwd, env: command.env });
}
