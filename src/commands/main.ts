#!/usr/bin/env node
// The `breakwater` command of nestjs-breakwater-core. It is built as CommonJS too.
import { Command } from 'commander';
import { runProgram } from './run-program.js';
import { tablesCommand } from './tables.command.js';
import { triggersCommand } from './triggers.command.js';

void runProgram(
  new Command('breakwater').description("Sets up your app's database for Breakwater"),
  [tablesCommand, triggersCommand],
);
