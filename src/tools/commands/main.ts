#!/usr/bin/env node
// The `breakwater` command of nestjs-breakwater-core. It is built as CommonJS too.
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { PACKAGE_NAME } from '../../lib/support/package-name.js';
import { checkCommand } from './check.command.js';
import { runProgram } from './run-program.js';
import { tablesCommand } from './tables.command.js';
import { triggersCommand } from './triggers.command.js';

const { version } = createRequire(import.meta.url)(`${PACKAGE_NAME}/package.json`) as {
  version: string;
};

void runProgram(
  new Command('breakwater')
    .description("Sets up your app's database for Breakwater")
    .version(version),
  [checkCommand, tablesCommand, triggersCommand],
);
