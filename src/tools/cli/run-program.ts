import { inspect } from 'node:util';
import type { Command } from 'commander';
import { loadEnvFile } from './env-file.js';

export async function runProgram(program: Command, commands: Command[]): Promise<void> {
  for (const command of commands) program.addCommand(command);
  program.hook('preAction', () => loadEnvFile('.env', process.env));

  try {
    await program.parseAsync();
  } catch (error) {
    console.error(explain(error));
    // What had already started would keep the process alive.
    process.exit(1);
  }
}

/** A bug is shown with its stack. Any other failure's message says what to do. */
function explain(error: unknown): string {
  const isBug = [TypeError, RangeError, ReferenceError, SyntaxError].some(
    (type) => error instanceof type,
  );
  return error instanceof Error && error.message && !isBug ? error.message : inspect(error);
}

/** The app's files may have opened a connection or started a timer when they were imported. */
export function printAndExit(text: string): void {
  process.stdout.write(`${text.trimEnd()}\n`, () => process.exit());
}
