#!/usr/bin/env node
import { runCli } from './tools/cli/cli.js';

void runCli();
