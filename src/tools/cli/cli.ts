import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { checkCommand } from '../commands/check.command.js';
import { runProgram } from '../commands/run-program.js';
import { tablesCommand } from '../commands/tables.command.js';
import { triggersCommand } from '../commands/triggers.command.js';
import { chaosCommand } from './chaos.command.js';
import { demoCommand } from './demo.command.js';
import { labCommand } from './lab.command.js';
import { migrateCommand } from './migrate.command.js';
import { replayCommand } from './replay.command.js';
import { seedCommand } from './seed.command.js';
import { serveCommand } from './serve.command.js';

// Each command imports what it needs when it runs, so that none waits for another's modules.
const COMMANDS = [
  chaosCommand,
  checkCommand,
  demoCommand,
  labCommand,
  migrateCommand,
  replayCommand,
  seedCommand,
  serveCommand,
  tablesCommand,
  triggersCommand,
];

export async function runCli(): Promise<void> {
  const manifest = readFileSync(new URL('../../../../package.json', import.meta.url), 'utf8');
  const { version, description } = JSON.parse(manifest) as { version: string; description: string };
  await runProgram(new Command('breakwater').description(description).version(version), COMMANDS);
}
