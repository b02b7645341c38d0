#!/usr/bin/env node
import { runCli } from './cli/cli.js';

void runCli();
