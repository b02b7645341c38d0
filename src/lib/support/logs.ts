// Two loggers for things that repeat, so that the log stays readable.
import { Logger } from '@nestjs/common';
import { safeMessage, safeStack } from './safe-errors.js';

/** A message may quote what a client sent, so the number of different ones has a limit. */
const MAX_MESSAGES = 50;

/** Warns of a mistake in the app's code. It will happen on every request, so once is enough. */
export class OnceLog {
  private readonly logger: Logger;
  private readonly said = new Set<string>();

  constructor(context: string) {
    this.logger = new Logger(context);
  }

  warn(message: string, cause?: unknown): void {
    if (this.said.has(message) || this.said.size >= MAX_MESSAGES) return;
    this.said.add(message);
    this.logger.warn(cause instanceof Error ? `${message}\n${safeStack(cause)}` : message);
  }
}

/**
 * Recovery is logged only after this long without a failure. When only some calls fail, as with one
 * dead shard, a single success does not prove recovery.
 */
const QUIET_MS = 1000;

/** Logs once when something breaks and once when it recovers, and not each failure in between. */
export class StateLog {
  private readonly logger: Logger;
  private state: 'working' | 'broken' | 'mending' = 'working';
  private mended: NodeJS.Timeout | undefined;

  constructor(context: string) {
    this.logger = new Logger(context);
  }

  broken(message: string, cause?: unknown): void {
    if (this.state === 'working') {
      const why =
        cause instanceof Error &&
        safeMessage(cause)
          .trim()
          .replace(/\s*\n\s*/g, ' ');
      this.logger.warn(why ? `${message}: ${why}` : message);
    }
    this.state = 'broken';
    clearTimeout(this.mended);
  }

  working(message: string): void {
    if (this.state !== 'broken') return;
    this.state = 'mending';
    this.mended = setTimeout(() => {
      this.state = 'working';
      this.logger.log(message);
    }, QUIET_MS).unref();
  }
}
