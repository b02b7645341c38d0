#!/usr/bin/env node
// The `breakwater` command of nestjs-breakwater-core. It is built as CommonJS too.
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { PACKAGE_NAME } from '../../lib/support/package-name.js';
import { DATABASE_COMMANDS } from './database-commands.js';
import { runProgram } from './run-program.js';

const { version } = createRequire(import.meta.url)(`${PACKAGE_NAME}/package.json`) as {
  version: string;
};

void runProgram(
  new Command('breakwater')
    .description("Sets up your app's database for Breakwater")
    .version(version),
  DATABASE_COMMANDS,
);
