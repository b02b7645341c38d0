#!/usr/bin/env node
// The `breakwater` command. Each subcommand imports what it needs only when it runs, so that none
// waits for the modules of another.
import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { DATABASE_COMMANDS } from './tools/cli/database-commands.js';
import { runProgram } from './tools/cli/run-program.js';
import { SERVICE_COMMANDS } from './tools/cli/service-commands.js';
import { TOOL_COMMANDS } from './tools/cli/tool-commands.js';

const manifest = readFileSync(new URL('../../package.json', import.meta.url), 'utf8');
const { version, description } = JSON.parse(manifest) as { version: string; description: string };

void runProgram(new Command('breakwater').description(description).version(version), [
  ...SERVICE_COMMANDS,
  ...DATABASE_COMMANDS,
  ...TOOL_COMMANDS,
]);
