import { readFileSync } from 'node:fs';
import { inspect } from 'node:util';
import { Command } from 'commander';
import { chaosCommand } from './chaos.command.js';
import { demoCommand } from './demo.command.js';
import { loadEnvFile } from './env-file.js';
import { labCommand } from './lab.command.js';
import { migrateCommand } from './migrate.command.js';
import { replayCommand } from './replay.command.js';
import { seedCommand } from './seed.command.js';
import { serveCommand } from './serve.command.js';
import { triggersCommand } from './triggers.command.js';

// Each command imports what it needs when it runs, so that none waits for another's modules.
const COMMANDS = [
  chaosCommand,
  demoCommand,
  labCommand,
  migrateCommand,
  replayCommand,
  seedCommand,
  serveCommand,
  triggersCommand,
];

export async function runCli(): Promise<void> {
  const manifest = readFileSync(new URL('../../../package.json', import.meta.url), 'utf8');
  const { version, description } = JSON.parse(manifest) as { version: string; description: string };
  const program = new Command('breakwater').description(description).version(version);
  for (const command of COMMANDS) program.addCommand(command);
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
