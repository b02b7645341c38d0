import { ConsoleLogger, type LogLevel } from '@nestjs/common';
import type { Config } from '../config/index.js';

const LEVELS: Record<Config['log']['level'], LogLevel[]> = {
  debug: ['fatal', 'error', 'warn', 'log', 'debug'],
  info: ['fatal', 'error', 'warn', 'log'],
  warn: ['fatal', 'error', 'warn'],
  error: ['fatal', 'error'],
  silent: [],
};

/** These list every module and route at each start, which helps only when debugging. */
const NEST_START_UP = new Set([
  'NestFactory',
  'InstanceLoader',
  'RoutesResolver',
  'RouterExplorer',
  'NestApplication',
]);

/** One JSON object a line, or text for people. */
export class ServiceLogger extends ConsoleLogger {
  constructor({ format, level }: Config['log']) {
    super({
      prefix: 'Breakwater',
      logLevels: LEVELS[level],
      json: format === 'json',
      colors: format === 'text' && process.stdout.isTTY === true,
      flattenParams: true,
      compact: true,
      breakLength: Infinity,
    });
  }

  override log(message: unknown, ...rest: unknown[]): void {
    if (NEST_START_UP.has(rest.at(-1) as string)) this.debug(message, ...rest);
    else super.log(message, ...rest);
  }
}
